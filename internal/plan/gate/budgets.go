package gate

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// hopelessBudgetTimeout is how long a budget that can never allow an eviction holds the turn.
const hopelessBudgetTimeout = 5 * time.Minute

type budgetHopeless struct {
	timer.Key
	budget model.Ref
}

// Budgets tells what the PodDisruptionBudgets will say to an eviction.
type Budgets struct {
	// Ignored is set when pods are deleted, and not evicted.
	Ignored     bool
	byNamespace map[string][]model.Budget
}

func newBudgets(f Facts, mode Mode) Budgets {
	if mode.StopsEverything() || f.Requests.Overrides().IgnoreBudgets {
		return Budgets{Ignored: true}
	}
	b := Budgets{byNamespace: map[string][]model.Budget{}}
	for _, budget := range f.Cluster.Budgets {
		b.byNamespace[budget.Namespace] = append(b.byNamespace[budget.Namespace], budget)
	}
	return b
}

// covering returns the budgets that the API server would check for the pod.
func (b Budgets) covering(pod model.Pod) (budgets []model.Budget) {
	if pod.Pending || pod.Terminating {
		return nil
	}
	for _, budget := range b.byNamespace[pod.Namespace] {
		if budget.Selector.Matches(pod.Labels) {
			budgets = append(budgets, budget)
		}
	}
	return budgets
}

// Charged returns the budget that loses one of its disruptions if the pod is evicted.
func (b Budgets) Charged(pod model.Pod) (budget model.Budget, charged bool) {
	budgets := b.covering(pod)
	if len(budgets) != 1 {
		return model.Budget{}, false
	}
	budget = budgets[0]
	satisfied := budget.DesiredHealthy > 0 && budget.CurrentHealthy >= budget.DesiredHealthy
	if !pod.Ready && (budget.AllowsUnready || satisfied) {
		return model.Budget{}, false
	}
	return budget, true
}

// Check names each budget that holds one of the pods back now.
func (b Budgets) Check(pods []model.Pod, clock *timer.Clock) verdict.Verdict {
	v := verdict.Open()
	named := map[model.Ref]bool{}
	for _, pod := range pods {
		if budgets := b.covering(pod); len(budgets) > 1 {
			v.Block(verdict.About(ds.KindPod, pod.Ref), ds.ReasonSeveralBudgets,
				fmt.Sprintf("the budgets %s and %s both cover it, so Kubernetes refuses to evict it", budgets[0].Name, budgets[1].Name),
				"narrow one of them, or ask with --ignore-budgets")
			continue
		}
		budget, charged := b.Charged(pod)
		allows := budget.Observed && budget.DisruptionsAllowed > 0
		if charged && !allows && !named[budget.Ref] {
			named[budget.Ref] = true
			v.Add(exhausted(budget, pod, clock))
		}
	}
	return v
}

func exhausted(budget model.Budget, pod model.Pod, clock *timer.Clock) verdict.Verdict {
	const loosen = "add a replica or loosen the budget, or ask with --ignore-budgets"
	subject := verdict.About(ds.KindBudget, budget.Ref)
	counts := fmt.Sprintf("it keeps %s here: %d of %d pods are healthy, and it needs %d", pod.Name, budget.CurrentHealthy, budget.ExpectedPods, budget.DesiredHealthy)
	v := verdict.Open()
	switch {
	case pod.Role == model.InstanceManager:
		v.Wait(subject, ds.ReasonBudgetExhausted, "Longhorn has not released its instance manager yet", "wait; if it stays so, check Longhorn's node-drain-policy")
	case budget.CurrentHealthy > budget.DesiredHealthy:
		v.Wait(subject, ds.ReasonBudgetExhausted, "it keeps "+pod.Name+" here until Kubernetes has counted its pods again", "wait; if it stays so, see the budget's conditions")
	case budget.DesiredHealthy < budget.ExpectedPods:
		v.Wait(subject, ds.ReasonBudgetExhausted, counts, "wait for the other pods to become ready, or ask with --ignore-budgets")
	case clock.Lasted(budgetHopeless{budget: budget.Ref}, hopelessBudgetTimeout):
		v.Block(subject, ds.ReasonBudgetExhausted, counts, loosen)
	default: // a database's operator may yet act on the cordon
		v.Wait(subject, ds.ReasonBudgetExhausted, counts, loosen)
	}
	return v
}
