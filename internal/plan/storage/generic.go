package storage

import (
	"maps"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Generic is the backend for storage that zedkube has no rules of its own for: local volumes, and any CSI driver.
type Generic struct{}

// Check names the volumes that only this node can reach. They block a retirement, whatever its overrides.
func (Generic) Check(f rule.Facts, _ *Work) rule.Verdict {
	v := rule.Open()
	for _, volume := range f.Cluster.LocalVolumes {
		subject := rule.Named(ds.KindPersistentVolume, volume.Name)
		message := "only this node has " + dataOf(volume)
		if f.Demand.Retires {
			v.Block(subject, ds.ReasonLocalData, message+", which would be lost with it",
				"copy what you need to other storage, and then delete the claim and the PersistentVolume")
		} else {
			v.Warn(subject, ds.ReasonLocalData, message+", so nothing that uses it can run elsewhere", "use replicated storage for what must not wait for this node")
		}
	}
	return v
}

func dataOf(volume model.LocalVolume) string {
	switch {
	case volume.Claim.Name == "":
		return "the data that it may retain from an earlier claim"
	case volume.Released:
		return "the retained data of the deleted claim " + volume.Claim.String()
	}
	return "the data of the claim " + volume.Claim.String()
}

type csiVolumesAttached struct{ rule.Condition }

// Detached gives other CSI drivers time to unstage and detach the volumes of the pods that have gone.
func (Generic) Detached(f rule.Facts, work Work, users Users) rule.Verdict {
	v := rule.Open()
	attached := stillAttached(f.Cluster, work, users.Staying)
	if len(attached) == 0 || !users.AllStopped {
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
func stillAttached(c model.Cluster, work Work, keptClaims map[model.Ref]bool) (names []string) {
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
	for claim := range work.Claims {
		delete(kept, claim)
	}
	if len(c.Self.CSIVolumes) > len(kept) {
		return c.Self.CSIVolumes
	}
	return nil
}

// Restore has nothing to wait for.
func (Generic) Restore(rule.Actor, Stage) rule.Verdict { return rule.Open() }

// Outage knows of none.
func (Generic) Outage(rule.Facts, []model.Ref) Outage { return Outage{} }
