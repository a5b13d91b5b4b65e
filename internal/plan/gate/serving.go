package gate

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// EvictedPodsServe keeps the turn until each budget under which this node has evicted
// is as healthy as before, so that the next node does not begin on a weakened service.
func EvictedPodsServe(f Facts) rule.Verdict {
	v := rule.Open()
	for _, before := range f.Op.Disrupted {
		i := slices.IndexFunc(f.Cluster.Budgets, func(b model.Budget) bool { return b.Ref == before.Ref })
		if i < 0 {
			continue
		}
		budget := f.Cluster.Budgets[i]
		wanted := min(before.Healthy, budget.ExpectedPods) // it may have been scaled down since
		if budget.CurrentHealthy >= wanted {
			continue
		}
		subject := rule.About(ds.KindBudget, budget.Ref)
		v.Wait(subject, ds.ReasonRestoring, fmt.Sprintf("%d of its %d pods are healthy again", budget.CurrentHealthy, wanted),
			"wait; the turn is released if that stalls")
		v.Reached(subject, "healthy", budget.CurrentHealthy)
	}
	return v
}
