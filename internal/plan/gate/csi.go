package gate

import (
	"maps"

	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type csiVolumesAttached struct{ timer.Key }

// CSIVolumesDetached gives other CSI drivers time to unstage and detach the volumes
// of the pods that have gone. The Node does not say whose each volume is, so it
// allows one for each claim of a pod that stays.
func CSIVolumesDetached(f Facts, r Report) verdict.Verdict {
	v := verdict.Open()
	kept := maps.Clone(r.Work.Pods.KeptClaims)
	for _, volume := range f.Cluster.Longhorn.Volumes {
		delete(kept, volume.Claim)
	}
	attached := f.Cluster.Self.CSIVolumes
	if len(attached) <= len(kept) {
		return v
	}
	limit := f.Config.StallTimeout
	// A restart of the agent loses the timer, and must not take Complete back for that.
	overdue := f.Clock.Lasted(csiVolumesAttached{}, limit) || f.Complete
	for _, name := range attached {
		subject := verdict.Named(ds.KindVolume, name)
		if overdue {
			v.Warn(subject, ds.ReasonVolumeAttached, "its CSI driver has not detached it within "+phrase.Duration(limit)+", so it is not waited for",
				"see kubectl get volumeattachments, and the driver's pods")
		} else {
			v.Wait(subject, ds.ReasonVolumeAttached, "its CSI driver has not detached it yet", "wait; the rule lapses after "+phrase.Duration(limit))
			v.Allow(limit)
		}
	}
	return v
}
