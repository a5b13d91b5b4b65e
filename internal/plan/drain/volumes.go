package drain

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/step"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// addCopies has Longhorn build the extra replicas. The storage gate waits for them.
func (d *drainer) addCopies() verdict.Verdict {
	v := verdict.Open()
	for _, extra := range d.report.Work.Storage.Copies {
		volume := extra.Volume
		change := model.SetReplicas{Ref: volume.Ref, Attached: volume.Attached, Mark: volume.Mark}
		if extra.NumberOfReplicas != volume.NumberOfReplicas {
			change.NumberOfReplicas = extra.NumberOfReplicas
		}
		if volume.Detached && volume.OfflineRebuilding != "enabled" {
			change.OfflineRebuilding = "enabled"
		}
		if volume.Mark == nil {
			change.Mark = d.markVolume(volume)
		}
		if volume.Mark == nil || change.NumberOfReplicas != 0 || change.OfflineRebuilding != "" {
			v.Add(d.queue.Do(change, volume.ResourceVersion))
		}
	}
	return v
}

// markVolume notes how the volume was before, in the record and in the mark that it returns.
func (d *drainer) markVolume(volume model.Volume) *model.CopyMark {
	mark := model.CopyMark{Node: d.Self(), NumberOfReplicas: volume.NumberOfReplicas, OfflineRebuilding: volume.OfflineRebuilding}
	for _, r := range volume.Replicas {
		mark.Originals = append(mark.Originals, r.Name)
	}
	copied := model.CopiedVolume{Ref: volume.Ref, Mark: mark}
	if i := slices.IndexFunc(d.op.Copied, func(c model.CopiedVolume) bool { return c.Ref == volume.Ref }); i >= 0 {
		d.op.Copied[i] = copied
	} else {
		d.op.Copied = append(d.op.Copied, copied)
	}
	return &mark
}

// scaleDown stops the workloads that use a volume which goes offline.
func (d *drainer) scaleDown() verdict.Verdict {
	v := verdict.Open()
	for _, s := range d.report.Work.Offline.ScaleDown {
		v.Work(verdict.About(ds.KindVolume, s.Volume), ds.ReasonStopping, "stopping the pods that use it")
		workload := s.Target
		recorded := slices.IndexFunc(d.op.Scaled, func(w model.Workload) bool { return w.Ref == workload.Ref && w.Kind == workload.Kind })
		switch {
		case recorded >= 0: // the record has its size from before
			workload = d.op.Scaled[recorded]
		case workload.Replicas == 0:
			continue
		default:
			d.op.Scaled = append(d.op.Scaled, workload)
		}
		scale := model.Scale{Workload: workload, From: workload.Replicas, To: 0}
		v.Add(step.Failure(scale, d.queue.Once(scale, "down/"+d.op.ID, step.LastRetry)))
	}
	return v
}
