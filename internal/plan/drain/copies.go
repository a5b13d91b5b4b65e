package drain

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/restore"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// addCopies has Longhorn build the extra replicas. The storage gate waits for them.
func (d *drainer) addCopies() rule.Verdict {
	v := rule.Open()
	for _, extra := range d.report.Work.Storage.Copies {
		volume := extra.Volume
		change := model.SetReplicas{Ref: volume.Ref, Attached: volume.Attached, Mark: volume.Mark}
		if extra.NumberOfReplicas != volume.NumberOfReplicas {
			change.NumberOfReplicas = extra.NumberOfReplicas
		}
		if volume.Detached && volume.OfflineRebuilding != model.OfflineEnabled {
			change.OfflineRebuilding = model.OfflineEnabled
		}
		if volume.Mark == nil {
			change.Mark = d.markVolume(volume)
		}
		if volume.Mark == nil || change.NumberOfReplicas != 0 || change.OfflineRebuilding != "" {
			v.Add(d.queue.EnsureOrBlock(change, volume.ResourceVersion))
		}
	}
	for _, volume := range d.report.Work.Storage.FinishedCopies {
		change := model.SetReplicas{Ref: volume.Ref, Attached: volume.Attached, Mark: volume.Mark, OfflineRebuilding: model.OfflineDisabled}
		v.Add(d.queue.EnsureOrBlock(change, volume.ResourceVersion))
	}
	return v
}

// markVolume notes how the volume was before, in the record and in the mark that it returns.
func (d *drainer) markVolume(volume model.Volume) *model.CopyMark {
	mark := model.CopyMark{Node: d.Self(), NumberOfReplicas: volume.NumberOfReplicas, OfflineRebuilding: volume.OfflineRebuilding}
	for _, r := range volume.Replicas {
		if r.HoldsData() { // Longhorn makes the extra copy out of a failed replica, if there is one
			mark.Originals = append(mark.Originals, r.Name)
			mark.Nodes = append(mark.Nodes, r.Node)
		}
	}
	copied := model.CopiedVolume{Ref: volume.Ref, Mark: mark}
	if i := slices.IndexFunc(d.journal.Copied, func(c model.CopiedVolume) bool { return c.Ref == volume.Ref }); i >= 0 {
		d.journal.Copied[i] = copied
	} else {
		d.journal.Copied = append(d.journal.Copied, copied)
	}
	return &mark
}

// evictStorage has Longhorn move every replica and backing image off a node that retires. The storage gate waits for them.
func (d *drainer) evictStorage() rule.Verdict {
	node, known := d.Cluster.Longhorn.Nodes[d.Self()]
	if !d.Demand.Retires { // one may have been cancelled, while the node stays out for something else
		return restore.EndStorageEviction(d.Facts, d.queue)
	}
	if !known || node.EvictionRequested {
		return rule.Open()
	}
	if !d.journal.StorageEvicted {
		d.journal.StorageEvicted = true
		d.journal.StorageWasClosed = !node.AllowScheduling
	}
	v := rule.Working(rule.Node(d.Self()), ds.ReasonReplicaStays, "asking Longhorn to move its replicas")
	v.Add(d.queue.EnsureOrBlock(model.EvictStorage{Ref: model.Ref{Namespace: d.Cluster.Longhorn.Namespace, Name: d.Self()}, Evict: true}, "evict"))
	return v
}
