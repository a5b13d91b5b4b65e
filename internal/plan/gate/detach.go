package gate

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// silentPeerTimeout is how long a site shutdown waits for a volume that is attached
// to a peer which is not Ready. That peer counts as down, but may only be silent.
const silentPeerTimeout = 2 * time.Minute

type peerSilent struct {
	rule.Condition
	node string
}

// VolumesDetached is closed while a volume must still detach, except for the volumes of those claims.
func VolumesDetached(f Facts, r Report, except map[model.Ref]bool) rule.Verdict {
	v := rule.Open()
	for _, volume := range f.Cluster.Longhorn.Volumes {
		if volume.Detached || except[volume.Claim] || !f.mustDetach(volume, &r) {
			continue
		}
		message := "it is still attached"
		if len(volume.AttachedTo) > 0 {
			message += " to " + f.NodeNames(volume.AttachedTo...)
		}
		v.Wait(rule.About(ds.KindVolume, volume.Ref), ds.ReasonVolumeAttached, message,
			"it detaches when its users are gone; one that was attached by hand must be detached by hand")
		if r.Mode == SiteShutdown {
			v.Allow(silentPeerTimeout)
		}
	}
	return v
}

func (f *Facts) mustDetach(volume model.Volume, r *Report) bool {
	staysAttached := volume.Standby || r.Work.Pods.KeptClaims[volume.Claim] || f.Op.Kind == ds.Rollout
	// In a site shutdown too, each node answers only for its own attachments.
	if slices.Contains(volume.AttachedTo, f.Self()) && !staysAttached {
		return true
	}
	if slices.ContainsFunc(r.Work.Storage.Offline, func(offline model.Volume) bool { return offline.Ref == volume.Ref }) {
		return true
	}
	return r.Mode == SiteShutdown && !f.hurries() && f.usedBySilentPeer(volume)
}

func (f *Facts) usedBySilentPeer(volume model.Volume) bool {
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
