package longhorn

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/storage"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// silentPeerTimeout is how long a site shutdown waits for a volume that is attached
// to a peer which is not Ready. That peer counts as down, but may only be silent.
const silentPeerTimeout = 2 * time.Minute

type peerSilent struct {
	rule.Condition
	node string
}

// Detached is closed while a volume must still detach.
func (Backend) Detached(facts rule.Facts, work storage.Work, users storage.Users) rule.Verdict {
	f := &site{facts}
	v := rule.Open()
	for _, volume := range f.Cluster.Longhorn.Volumes {
		if volume.Detached || users.Later[volume.Claim] || !f.mustDetach(volume, work, users) {
			continue
		}
		message := "it is still attached"
		if len(volume.AttachedTo) > 0 {
			message += " to " + f.NodeNames(volume.AttachedTo...)
		}
		v.Wait(rule.About(ds.KindVolume, volume.Ref), ds.ReasonVolumeAttached, message,
			"it detaches when its users are gone; one that was attached by hand must be detached by hand")
		if f.Mode == rule.SiteShutdown {
			v.Allow(silentPeerTimeout)
		}
	}
	return v
}

func (f *site) mustDetach(volume model.Volume, work storage.Work, users storage.Users) bool {
	staysAttached := volume.Standby || users.Staying[volume.Claim] || f.Op.Kind == ds.Rollout
	// In a site shutdown too, each node answers only for its own attachments.
	if slices.Contains(volume.AttachedTo, f.Self()) && !staysAttached {
		return true
	}
	if slices.ContainsFunc(work.Offline, func(offline storage.Offline) bool { return offline.Ref == volume.Ref }) {
		return true
	}
	return f.Mode == rule.SiteShutdown && !f.Hurries() && f.usedBySilentPeer(volume)
}

func (f *site) usedBySilentPeer(volume model.Volume) bool {
	hasCopyHere := slices.ContainsFunc(volume.Replicas, func(r model.Replica) bool { return r.Node == f.Self() && r.HoldsData() })
	if !hasCopyHere {
		return false
	}
	for _, node := range volume.AttachedTo {
		if node != f.Self() && !f.Nodes[node].Ready && !f.Clock.Lasted(peerSilent{node: node}, silentPeerTimeout) {
			return true
		}
	}
	return false
}

// longhornKeepsManager reports whether Longhorn's own budget will hold this
// node's instance manager for good, although the storage gate is open. The
// manager then goes with the host. Longhorn is stricter than the gate in three
// ways: it protects failed replicas too, it counts no copy on a cordoned peer,
// and it never detaches a standby volume.
func (f *site) longhornKeepsManager() bool {
	longhorn := f.Cluster.Longhorn
	for _, volume := range longhorn.Volumes {
		if volume.Standby && slices.Contains(volume.AttachedTo, f.Self()) {
			return true
		}
		protectedHere := false
		copyOnPeer := false
		for _, r := range volume.Replicas {
			node := f.Nodes[r.Node]
			switch {
			case r.Node == f.Self() && longhorn.EvictsAll:
				return true
			case r.Node == f.Self():
				protectedHere = protectedHere || r.WasHealthy || r.Failed
			case r.WasHealthy && !r.Failed && node.Ready && !node.Unschedulable:
				copyOnPeer = copyOnPeer || longhorn.Nodes[r.Node].InstanceManagers[volume.DataEngine]
			}
		}
		if protectedHere && !copyOnPeer {
			return true
		}
	}
	return false
}
