package workload

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// budgets tells what the PodDisruptionBudgets will say to an eviction.
type budgets struct {
	// Ignored is set when pods are deleted, and not evicted.
	Ignored     bool
	byNamespace map[string][]model.Budget
}

func newBudgets(f rule.Facts) budgets {
	if f.Mode.StopsEverything() || f.Demand.Overrides.IgnoreBudgets {
		return budgets{Ignored: true}
	}
	b := budgets{byNamespace: map[string][]model.Budget{}}
	for _, budget := range f.Cluster.Budgets {
		b.byNamespace[budget.Namespace] = append(b.byNamespace[budget.Namespace], budget)
	}
	return b
}

// covering returns the budgets that the API server would check for the pod.
func (b budgets) covering(pod model.Pod) (covering []model.Budget) {
	if pod.Pending || pod.Terminating {
		return nil
	}
	for _, budget := range b.byNamespace[pod.Namespace] {
		if budget.Selector.Matches(pod.Labels) {
			covering = append(covering, budget)
		}
	}
	return covering
}

// charged returns the budget that loses one of its disruptions if the pod is evicted.
func (b budgets) charged(pod model.Pod) (budget model.Budget, charged bool) {
	covering := b.covering(pod)
	if len(covering) != 1 {
		return model.Budget{}, false
	}
	budget = covering[0]
	satisfied := budget.DesiredHealthy > 0 && budget.CurrentHealthy >= budget.DesiredHealthy
	if !pod.Ready && (budget.AllowsUnready || satisfied) {
		return model.Budget{}, false
	}
	return budget, true
}

// check names each budget that holds one of the pods back now, or is sure to.
func (b budgets) check(pods []*model.Pod) rule.Verdict {
	v := rule.Open()
	named := map[model.Ref]bool{}
	pinned := map[model.Ref]int{} // the disruptions that will not come back
	for _, pod := range pods {
		if covering := b.covering(*pod); len(covering) > 1 {
			v.Block(rule.About(ds.KindPod, pod.Ref), ds.ReasonSeveralBudgets,
				fmt.Sprintf("the budgets %s and %s both cover it, so Kubernetes refuses to evict it", covering[0].Name, covering[1].Name),
				"narrow one of them, or ask with --ignore-budgets")
			continue
		}
		budget, charged := b.charged(*pod)
		if !charged || named[budget.Ref] {
			continue
		}
		if pod.Pinned {
			pinned[budget.Ref]++
		}
		switch {
		case !budget.Observed || budget.DisruptionsAllowed == 0:
			named[budget.Ref] = true
			v.Add(exhausted(budget, *pod))
		case pinned[budget.Ref] > budget.DisruptionsAllowed:
			named[budget.Ref] = true
			v.Wait(rule.About(ds.KindBudget, budget.Ref), ds.ReasonBudgetExhausted,
				fmt.Sprintf("it will keep %s here: its pods fit no other node, so no successor can become ready", pod.Name),
				"let the pods run on another node or loosen the budget, or ask with --ignore-budgets")
		}
	}
	return v
}

// checkNow names only the budgets that allow nothing now. An operator such as Rook's
// changes its budgets once the first pod has gone, so nothing more can be foreseen.
func (b budgets) checkNow(pods []*model.Pod) rule.Verdict {
	var movable []*model.Pod
	for i, pod := range pods {
		movable = append(movable, new(*pod))
		movable[i].Pinned = false
	}
	return b.check(movable)
}

// checkStaying names each budget that cannot spare its pods among those that stay. They all go down at once, with the host.
func (b budgets) checkStaying(pods []*model.Pod) rule.Verdict {
	v := rule.Open()
	var covering []model.Budget
	shares := map[model.Ref][]*model.Pod{} // the pods that each budget counts as healthy
	for _, pod := range pods {
		if !pod.Ready {
			continue
		}
		for _, budget := range b.covering(*pod) {
			rule.Put(&covering, budget)
			shares[budget.Ref] = append(shares[budget.Ref], pod)
		}
	}
	for _, budget := range covering {
		switch count := len(shares[budget.Ref]); {
		case budget.Observed && count <= budget.DisruptionsAllowed:
		case count > 1 && count > budget.ExpectedPods-budget.DesiredHealthy:
			v.Stuck(rule.About(ds.KindBudget, budget.Ref), ds.ReasonBudgetExhausted,
				fmt.Sprintf("%d of its %d pods would go down with this node, and it needs %d", count, budget.ExpectedPods, budget.DesiredHealthy), loosenBudget)
		default:
			v.Add(exhausted(budget, *shares[budget.Ref][0]))
		}
	}
	return v
}

// loosenBudget is the remedy for a budget that allows no eviction even while all its pods are healthy.
const loosenBudget = "add a replica or loosen the budget, or ask with --ignore-budgets"

func exhausted(budget model.Budget, pod model.Pod) rule.Verdict {
	subject := rule.About(ds.KindBudget, budget.Ref)
	counts := fmt.Sprintf("it keeps %s here: %d of %d pods are healthy, and it needs %d", pod.Name, budget.CurrentHealthy, budget.ExpectedPods, budget.DesiredHealthy)
	v := rule.Open()
	switch {
	case pod.Role == model.InstanceManager:
		v.Wait(subject, ds.ReasonBudgetExhausted, "Longhorn has not released its instance manager yet", "wait; if it stays so, check Longhorn's node-drain-policy")
	case budget.CurrentHealthy > budget.DesiredHealthy:
		v.Wait(subject, ds.ReasonBudgetExhausted, "it keeps "+pod.Name+" here until Kubernetes has counted its pods again", "wait; if it stays so, see the budget's conditions")
	case budget.DesiredHealthy < budget.ExpectedPods:
		v.Wait(subject, ds.ReasonBudgetExhausted, counts, "wait for the other pods to become ready, or ask with --ignore-budgets")
	default: // a database's operator may yet act on the cordon or the eviction
		v.Stuck(subject, ds.ReasonBudgetExhausted, counts, loosenBudget)
	}
	return v
}

// parallelEvictions hides the API's latency. The rest are not queued but decided
// later, so that none follows a cancel or a gate that has closed.
const parallelEvictions = 12

// eviction is one pod to evict, with what is known of its budget and its last try.
type eviction struct {
	action  model.RemovePod
	pod     model.Pod
	budget  model.Budget
	charged bool // it uses up one of budget's disruptions
	last    model.Attempt
}

// version makes a change of the budget, and not a timer, bring the next try.
func (e eviction) version() string { return "budget " + e.budget.ResourceVersion }

// evict starts at most allowance evictions, and asks no budget for more than it
// allows, except now and then. It is open once the pods are gone.
func (d *actor) evict(pods []*model.Pod, allowance int) rule.Verdict {
	evictions := d.orderEvictions(pods)
	running := 0
	used := map[model.Ref]int{} // disruptions that each budget's status does not show yet
	for _, e := range evictions {
		if e.last.Running {
			running++
		}
		if e.charged && (e.last.Running || e.last.Succeeded() && e.last.Version == e.version()) {
			used[e.budget.Ref]++
		}
	}
	stepLimit := len(d.Queue.Steps) + min(allowance, parallelEvictions-running)

	v := rule.Open()
	for _, e := range evictions {
		subject := rule.About(ds.KindPod, e.pod.Ref)
		exhausted := e.charged && (!e.budget.Observed || used[e.budget.Ref] >= e.budget.DisruptionsAllowed)
		switch {
		case e.pod.Terminating || e.last.Succeeded():
			v.InProgress(subject, ds.ReasonTerminating, "it is shutting down")
			continue
		case e.last.Running:
		case exhausted:
			d.evictAgainstBudget(e)
			v.InProgress(subject, ds.ReasonEvicting, "it waits for the budget "+e.budget.Name)
			continue
		case len(d.Queue.Steps) < stepLimit:
			used[e.budget.Ref]++
			d.Queue.Ensure(e.action, e.version())
		}
		if e.last.Failed() {
			v.Wait(subject, ds.ReasonEvictionRefused, e.last.Err, "it is tried again by itself; check the webhook or the budget that refuses it")
		} else {
			v.InProgress(subject, ds.ReasonEvicting, "it is being evicted")
		}
	}
	return v
}

// An eviction that its budget will refuse is first sent after a wait that a rolling
// budget seldom reaches, and then at an interval.
const (
	firstRefusedEviction = 5 * time.Second
	refusedEvictionEvery = 30 * time.Second
)

type budgetUnchanged struct {
	rule.Condition
	podUID, version string
}

// evictAgainstBudget tells an operator that learns of a drain only from its
// webhook on evictions, as Strimzi's Drain Cleaner does. The API server still enforces the budget.
func (d *actor) evictAgainstBudget(e eviction) {
	waited := d.Clock.Lasted(budgetUnchanged{podUID: e.pod.UID, version: e.version()}, firstRefusedEviction)
	triedLately := e.last.Ended != 0 && !d.Clock.Passed(e.last.Ended+refusedEvictionEvery)
	if waited && !triedLately {
		d.Queue.Ensure(e.action, e.version())
	}
}

// orderEvictions puts the pods under a budget first, since they go one after another.
func (d *actor) orderEvictions(pods []*model.Pod) []eviction {
	var budgeted, free []eviction
	for _, pod := range pods {
		e := eviction{pod: *pod, action: model.RemovePod{Ref: pod.Ref, UID: pod.UID, Force: d.budgets.Ignored}}
		e.budget, e.charged = d.budgets.charged(*pod)
		e.last = d.LastAttempt(e.action)
		if e.charged {
			budgeted = append(budgeted, e)
		} else {
			free = append(free, e)
		}
	}
	return append(budgeted, free...)
}
