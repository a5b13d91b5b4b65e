package restore

import (
	"cmp"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// removeCopies takes away the extra replicas that the agent has added.
func (r *restorer) removeCopies() rule.Verdict {
	v := rule.Open()
	for _, volume := range r.Cluster.Longhorn.Volumes {
		if !volume.CopiedBy(r.Self()) {
			continue
		}
		originals := gate.OriginalsAreBack(r.Facts, volume)
		v.Add(originals)
		if originals.IsOpen() {
			v.InProgress(rule.About(ds.KindVolume, volume.Ref), ds.ReasonRestoring, "removing the extra copy")
			v.Add(r.removeCopy(volume))
		}
	}
	return v
}

// removeCopy first puts the settings back, so that Longhorn builds no
// replacement. Then it deletes the replica, and last of all the mark.
func (r *restorer) removeCopy(volume model.Volume) rule.Verdict {
	before := volume.Mark
	change := model.SetReplicas{Ref: volume.Ref, Attached: volume.Attached, Mark: before}
	if volume.NumberOfReplicas != before.NumberOfReplicas {
		change.NumberOfReplicas = before.NumberOfReplicas
	}
	if offline := cmp.Or(before.OfflineRebuilding, model.OfflineIgnored); offline != cmp.Or(volume.OfflineRebuilding, model.OfflineIgnored) {
		change.OfflineRebuilding = offline
	}
	if change.NumberOfReplicas != 0 || change.OfflineRebuilding != "" {
		return r.queue.EnsureOrBlock(change, volume.ResourceVersion)
	}
	if extra := r.surplusReplica(volume); extra != "" {
		return r.removeReplica(model.RemoveReplica{Volume: volume.Ref, Replica: extra})
	}
	change.Mark = nil
	return r.queue.EnsureOrBlock(change, volume.ResourceVersion)
}

// removeReplica deletes data, so each deletion is decided on a fresh read of its own.
func (r *restorer) removeReplica(removal model.RemoveReplica) rule.Verdict {
	last := r.LastAttempt(removal)
	if last.Succeeded() || last.Failed() && !r.queue.BackedOff(last) {
		return rule.Failure(removal, last)
	}
	fresh := r.queue.Confirm(model.ScopeAll)
	if !fresh.IsOpen() {
		return fresh
	}
	return r.queue.EnsureOrBlock(removal, "")
}

// surplusReplica names a replica that the agent has added, if the volume has enough good ones without it.
func (r *restorer) surplusReplica(volume model.Volume) string {
	for _, extra := range volume.Replicas {
		if volume.Mark.IsOriginal(extra) {
			continue
		}
		others := 0
		for _, other := range volume.Replicas {
			if other.Name != extra.Name && r.IsGoodCopy(volume, other) {
				others++
			}
		}
		if others >= volume.Mark.NumberOfReplicas {
			return extra.Name
		}
	}
	return ""
}
