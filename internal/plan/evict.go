package plan

import (
	"fmt"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// parallelEvictions hides the API's latency. The rest are not queued but
	// decided later, so that none follows a cancel or a gate that has closed.
	parallelEvictions = 12
	// budgetPatience is how long a budget that can never allow an eviction holds the turn.
	budgetPatience = 5 * time.Minute
)

func (d *decider) ignoresBudgets() bool { return d.nowhere || d.overrides().IgnoreBudgets }

// budgetsOf returns the budgets that the API server would check for the pod.
func (d *decider) budgetsOf(pod Pod) (budgets []Budget) {
	if pod.Pending || pod.Terminating || d.ignoresBudgets() {
		return nil
	}
	if d.budgets == nil {
		d.budgets = map[string][]Budget{}
		for _, b := range d.Cluster.Budgets {
			d.budgets[b.Namespace] = append(d.budgets[b.Namespace], b)
		}
	}
	for _, b := range d.budgets[pod.Namespace] {
		if b.Selector.Matches(pod.Labels) {
			budgets = append(budgets, b)
		}
	}
	return budgets
}

// charges reports whether evicting the pod uses up one of the budget's disruptions.
func charges(b Budget, pod Pod) bool {
	return pod.Ready || !b.AllowsUnready && (b.DesiredHealthy == 0 || b.CurrentHealthy < b.DesiredHealthy)
}

// checkBudgets names each budget that holds a pod back now.
func (d *decider) checkBudgets(pods []Pod) {
	named := map[Ref]bool{}
	for _, pod := range pods {
		budgets := d.budgetsOf(pod)
		if len(budgets) > 1 {
			d.block(about(ds.KindPod, pod.Ref), ds.ReasonSeveralBudgets,
				fmt.Sprintf("the budgets %s and %s both cover it, so Kubernetes refuses to evict it", budgets[0].Name, budgets[1].Name),
				"narrow one of them, or ask with --ignore-budgets")
			continue
		}
		if len(budgets) == 0 || !charges(budgets[0], pod) || budgets[0].Observed && budgets[0].DisruptionsAllowed > 0 || named[budgets[0].Ref] {
			continue
		}
		b := budgets[0]
		named[b.Ref] = true
		message := fmt.Sprintf("it keeps %s here: %d of %d pods are healthy, and it needs %d", pod.Name, b.CurrentHealthy, b.ExpectedPods, b.DesiredHealthy)
		remedy := "wait for the other pods to become ready, or ask with --ignore-budgets"
		switch {
		case pod.Role == InstanceManager:
			message, remedy = "Longhorn has not released its instance manager yet", "wait; if it stays so, check Longhorn's node-drain-policy"
		case b.CurrentHealthy > b.DesiredHealthy:
			message, remedy = "it keeps "+pod.Name+" here until Kubernetes has counted its pods again", "wait; if it stays so, see the budget's conditions"
		case b.DesiredHealthy >= b.ExpectedPods:
			remedy = "add a replica or loosen the budget, or ask with --ignore-budgets"
			if d.lasted(clusterTimer+"budget/"+b.String(), budgetPatience) {
				d.block(about(ds.KindBudget, b.Ref), ds.ReasonBudgetExhausted, message, remedy)
				continue
			}
		}
		d.wait(about(ds.KindBudget, b.Ref), ds.ReasonBudgetExhausted, message, remedy)
	}
}

// evict removes up to room pods at once, and asks a budget for no more than it
// allows. A change of the budget, not a timer, brings the next try.
func (d *decider) evict(pods []Pod, room int) {
	// Pods under a budget go one after another, so they go first.
	var guarded, free []Pod
	used, running := map[Ref]int{}, 0
	for _, pod := range pods {
		if d.attempt(RemovePod{Ref: pod.Ref, UID: pod.UID}).Running {
			running++
		}
		b, charged := d.chargedBudget(pod)
		if !charged {
			free = append(free, pod)
			continue
		}
		guarded = append(guarded, pod)
		if a := d.attempt(RemovePod{Ref: pod.Ref, UID: pod.UID}); a.Running || a.Succeeded() && a.Version == "budget "+b.ResourceVersion {
			used[b.Ref]++
		}
	}
	last := len(d.out.Steps) + min(room, parallelEvictions-running)
	for _, pod := range append(guarded, free...) {
		subject, a := about(ds.KindPod, pod.Ref), d.attempt(RemovePod{Ref: pod.Ref, UID: pod.UID})
		b, charged := d.chargedBudget(pod)
		switch {
		case pod.Terminating || a.Succeeded():
			d.work(subject, ds.ReasonTerminating, "it is shutting down")
			continue
		case a.Running:
		case charged && (!b.Observed || used[b.Ref] >= b.DisruptionsAllowed):
			d.work(subject, ds.ReasonEvicting, "it waits for the budget "+b.Name)
			continue
		case len(d.out.Steps) < last:
			used[b.Ref]++
			d.try(step(RemovePod{Ref: pod.Ref, UID: pod.UID, Force: d.ignoresBudgets()}, podKey(pod), "budget "+b.ResourceVersion))
		}
		if a.Failed() {
			d.wait(subject, ds.ReasonEvictionRefused, a.Err, "it is tried again by itself; check the webhook or the budget that refuses it")
		} else {
			d.work(subject, ds.ReasonEvicting, "it is being evicted")
		}
	}
}

func (d *decider) chargedBudget(pod Pod) (Budget, bool) {
	if budgets := d.budgetsOf(pod); len(budgets) == 1 && charges(budgets[0], pod) {
		return budgets[0], true
	}
	return Budget{}, false
}
