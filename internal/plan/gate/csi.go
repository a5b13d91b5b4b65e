package gate

import (
	"maps"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type csiVolumesAttached struct{ rule.Condition }

// CSIVolumesDetached gives other CSI drivers time to unstage and detach the volumes of the pods that have gone.
func CSIVolumesDetached(f Facts, r Report) rule.Verdict {
	v := rule.Open()
	attached := stillAttached(f.Cluster, r.Work.Pods.KeptClaims)
	if len(attached) == 0 {
		return v
	}
	limit := f.Config.StallTimeout
	overdue := f.LapsedOrComplete(csiVolumesAttached{}, limit)
	for _, name := range attached {
		subject := rule.Named(ds.KindVolume, name)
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

// stillAttached names the volumes that no pod which stays accounts for.
func stillAttached(c model.Cluster, keptClaims map[model.Ref]bool) (names []string) {
	for _, attachment := range c.Attachments {
		if !keptClaims[attachment.Claim] {
			names = append(names, attachment.Driver+"^"+attachment.Volume)
		}
	}
	if len(names) > 0 {
		return names
	}
	// The Node does not say whose each volume is, so one is allowed for each claim of a pod that stays.
	kept := maps.Clone(keptClaims)
	for _, volume := range c.Longhorn.Volumes {
		delete(kept, volume.Claim)
	}
	if len(c.Self.CSIVolumes) > len(kept) {
		return c.Self.CSIVolumes
	}
	return nil
}
