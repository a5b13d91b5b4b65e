package plan

import (
	"slices"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// apiGoneAfter is how long the API must be away before a node of a stopped site
// concludes that the others have powered off.
const apiGoneAfter = 5 * time.Second

const silencePatience = 2 * time.Minute

// wholeSiteStops reports whether every peer is asked to shut down, or is down.
func (d *decider) wholeSiteStops() bool {
	return !slices.ContainsFunc(d.Cluster.Peers, func(peer Node) bool {
		turn := d.Cluster.Lease.Turns[peer.Name]
		switch {
		case turn.Shutdown:
			return peer.Ready && turn.BootID != peer.BootID // it has been switched on again
		case turn.Held():
			return true // it is on its way back
		}
		return peer.Ready && !peer.IsTieBreaker()
	})
}

// stoppingPeers calls f for each peer that takes part in the shutdown and is still up.
func (d *decider) stoppingPeers(f func(Node, Turn)) {
	for _, peer := range d.Cluster.Peers {
		if turn := d.Cluster.Lease.Turns[peer.Name]; peer.Ready && turn.Shutdown {
			f(peer, turn)
		}
	}
}

const peerRemedy = "see zedkube status on that node"

// checkSiteReady keeps this node at work while a peer cannot stop without a
// person. For a moment any peer may say so, until it sees that the site stops.
func (d *decider) checkSiteReady() {
	d.stoppingPeers(func(peer Node, turn Turn) {
		if turn.State == TurnBlocked && d.lasted(clusterTimer+"peer-blocked/"+peer.Name, pauseAfter) {
			d.wait(aboutNode(peer.Name), ds.ReasonPeerStopping, "the site shuts down together, and it is blocked", peerRemedy)
		}
	})
}

// usedInSilence reports, for a while, a volume with a copy here that is attached
// to a peer which is not Ready. That peer counts as down, but may only be silent.
func (d *decider) usedInSilence(v Volume) bool {
	return slices.ContainsFunc(v.Replicas, func(r Replica) bool { return r.Node == d.self.Name && r.HoldsData() }) &&
		slices.ContainsFunc(v.AttachedTo, func(name string) bool {
			return name != d.self.Name && !d.peers[name].Ready && !d.lasted(clusterTimer+"silent/"+name, silencePatience)
		})
}

// awaitSiteCordons keeps pods that stop here from starting on a peer.
func (d *decider) awaitSiteCordons() {
	d.stoppingPeers(func(peer Node, _ Turn) {
		if !peer.Unschedulable {
			d.wait(aboutNode(peer.Name), ds.ReasonPeerStopping, "the site shuts down, and it is not cordoned yet", peerRemedy)
		}
	})
}

func (d *decider) awaitSiteStopped() {
	d.stoppingPeers(func(peer Node, turn Turn) {
		if turn.State != TurnStopped && turn.State != TurnLeaving {
			d.wait(aboutNode(peer.Name), ds.ReasonPeerStopping, "its VMs and pods are still stopping, or its volumes detaching", peerRemedy)
		}
	})
}

// leave orders the power-off of a site that has been confirmed as stopped. A
// node that carries the API goes only when no peer needs the API any more.
func (d *decider) leave() {
	op := d.rec.Op
	d.phase, d.want.turn, d.want.shutdown = ds.Confirming, TurnLeaving, true
	if !d.Cluster.AllSynced {
		// Whoever sees the last peer's word powers off, and may take the API away
		// before this node has seen it. Nothing runs any more, so that is safe.
		if d.readFailure() != "" && d.lasted("api-gone", apiGoneAfter) {
			d.grant()
		} else {
			d.reportGaps()
		}
		return
	}
	if !d.staysDown() || !d.wholeSiteStops() {
		op.Stage, op.Site, d.want.turn = Draining, false, ""
		d.work(aboutNode(d.self.Name), ds.ReasonPeerStopping, "the site no longer shuts down as a whole")
		d.wakeIn(time.Millisecond)
		return
	}
	if !d.blocked(func() {
		if d.ownTurn().State != TurnLeaving {
			d.work(about(ds.KindLease, d.Cluster.Lease.Ref), ds.ReasonPeerStopping, "telling the peers that this node is ready")
		}
		d.stoppingPeers(func(peer Node, turn Turn) {
			if turn.State != TurnLeaving && carriesAPI(d.self) {
				d.wait(aboutNode(peer.Name), ds.ReasonPeerStopping, "it still needs the API, which this node carries", peerRemedy)
			}
		})
	}) {
		d.grant()
	}
}
