package turn

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// ModeOf says where the workloads go.
func ModeOf(f rule.Facts) rule.Mode {
	switch {
	case len(f.Cluster.Peers) == 0:
		return rule.Alone
	case f.Demand.StaysDown && AllPeersStop(f):
		return rule.SiteShutdown
	case f.Op.StoppedWithSite && (f.Demand.Restarts && f.TurnOf(f.Self()).KeepsPower || AllPeersStop(f)):
		return rule.Restart
	}
	return rule.ToPeers
}

// AllPeersStop reports whether every peer is asked to shut down, or is down.
func AllPeersStop(f rule.Facts) bool {
	for _, peer := range f.Cluster.Peers {
		if !stops(peer, f.TurnOf(peer.Name)) {
			return false
		}
	}
	return true
}

func stops(peer model.Node, turn model.Turn) bool {
	switch {
	case turn.Shutdown:
		switchedOnAgain := peer.Ready && turn.BootID != peer.BootID
		return !switchedOnAgain
	case turn.Purpose != "": // it is in maintenance, and runs nothing
		return true
	case turn.Held(): // it is on its way back
		return false
	}
	return !peer.Ready || peer.IsTieBreaker()
}

// peerRemedy is the advice for a wait on another node's agent.
const peerRemedy = "see zedkube status on that node"

// peerStopAllowance is generous, since the Lease shows nothing of a peer's progress.
// A peer that stalls says so itself, so this matters only if its agent is dead.
const peerStopAllowance = time.Hour

// awaitPeers names each peer that takes part in the shutdown, is still up, and lags behind.
func awaitPeers(f rule.Facts, message string, lags func(model.Node, model.Turn) bool) rule.Verdict {
	v := rule.Open()
	for _, peer := range f.Cluster.Peers {
		turn := f.TurnOf(peer.Name)
		if turn.State == model.TurnStopped || turn.State == model.TurnLeaving {
			v.Reached(rule.Node(peer.Name), "stopped", 1)
		}
		if peer.Ready && turn.Shutdown && lags(peer, turn) {
			v.Wait(rule.Node(peer.Name), ds.ReasonPeerStopping, message, peerRemedy)
			v.Allow(peerStopAllowance)
		}
	}
	return v
}

// peerBlockedFor is how long a peer may say that it is blocked. Any peer says so
// for a moment, until it sees that the whole site stops.
const peerBlockedFor = 3 * time.Second

type peerBlocked rule.Each[string]

// peersCanStop keeps this node at work while a peer cannot stop without a person.
func peersCanStop(f rule.Facts) rule.Verdict {
	return awaitPeers(f, "the site shuts down together, and it is blocked", func(peer model.Node, turn model.Turn) bool {
		return turn.State == model.TurnBlocked && f.Clock.Lasted(peerBlocked{Of: peer.Name}, peerBlockedFor)
	})
}

// PeersCordoned keeps the pods that stop here from starting on a peer.
func PeersCordoned(f rule.Facts) rule.Verdict {
	return awaitPeers(f, "the site shuts down, and it is not cordoned yet", func(peer model.Node, _ model.Turn) bool {
		return !peer.Unschedulable && !peer.Tainted
	})
}

// PeersStopped is open once no peer runs anything that could use this node's replicas.
func PeersStopped(f rule.Facts) rule.Verdict {
	return awaitPeers(f, "its VMs and pods are still stopping, or its volumes detaching", func(_ model.Node, turn model.Turn) bool {
		return turn.State != model.TurnStopped && turn.State != model.TurnLeaving
	})
}

// PowerOffOrder lets a node of a stopped site go once it has told its peers. A
// control-plane node also waits until no peer needs the API any more.
func PowerOffOrder(f rule.Facts) rule.Verdict {
	v := rule.Open()
	if f.TurnOf(f.Self()).State != model.TurnLeaving {
		v.InProgress(rule.About(ds.KindLease, f.Cluster.Lease.Ref), ds.ReasonPeerStopping, "telling the peers that this node is ready")
	}
	if f.Cluster.Self.IsControlPlane() {
		v.Add(PeersLeaving(f))
	}
	return v
}

// PeersLeaving is open once every peer has confirmed that the site has stopped, and needs the API no more.
func PeersLeaving(f rule.Facts) rule.Verdict {
	return awaitPeers(f, "it still needs the API, which this node carries", func(_ model.Node, turn model.Turn) bool {
		return turn.State != model.TurnLeaving
	})
}

// PeersJoined is closed while a peer that is up has not said that it shuts down
// too. It may be about to, and then needs this node's replicas and API to stop.
func PeersJoined(f rule.Facts) rule.Verdict {
	v := rule.Open()
	for _, peer := range f.Cluster.Peers {
		if !stops(peer, f.TurnOf(peer.Name)) {
			v.Wait(rule.Node(peer.Name), ds.ReasonPeerStopping, "it may be about to shut down too", "wait; it is not waited for beyond a few seconds")
		}
	}
	return v
}
