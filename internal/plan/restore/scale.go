package restore

import (
	"fmt"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// scaleUp gives the workloads that were scaled to zero their size back.
func (r *restorer) scaleUp() rule.Verdict {
	v := rule.Open()
	var left []model.Workload
	for _, workload := range r.journal.Scaled {
		scale := model.Scale{Workload: workload, From: 0, To: workload.Replicas}
		attempt := r.queue.RunToSuccess(scale, "up/"+r.Op.ID, rule.MaxBackoff)
		if attempt.Succeeded() {
			continue
		}
		left = append(left, workload)
		v.Add(rule.Failure(scale, attempt))
		v.InProgress(rule.About(ds.KindPod, workload.Ref), ds.ReasonRestoring, fmt.Sprintf("scaling the %s back to %d", workload.Kind, workload.Replicas))
	}
	r.journal.Scaled = left
	return v
}
