package drain

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// scaleDown stops the workloads that use a volume which goes offline.
func (d *drainer) scaleDown() rule.Verdict {
	v := rule.Open()
	for _, s := range d.report.Work.Offline.ScaleDown {
		v.InProgress(rule.About(ds.KindVolume, s.Volume), ds.ReasonStopping, "stopping the pods that use it")
		workload := s.Target
		recorded := slices.IndexFunc(d.journal.Scaled, func(w model.Workload) bool { return w.Ref == workload.Ref && w.Kind == workload.Kind })
		switch {
		case recorded >= 0: // the record has its size from before
			workload = d.journal.Scaled[recorded]
		case workload.Replicas == 0:
			continue
		default:
			d.journal.Scaled = append(d.journal.Scaled, workload)
		}
		scale := model.Scale{Workload: workload, From: workload.Replicas, To: 0}
		v.Add(rule.Failure(scale, d.queue.RunToSuccess(scale, "down/"+d.Op.ID, rule.MaxBackoff)))
	}
	return v
}
