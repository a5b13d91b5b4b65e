package drain

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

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
// allows. It is open once the pods are gone.
func (d *drainer) evict(pods []model.Pod, allowance int) verdict.Verdict {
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
	stepLimit := len(d.queue.Steps) + min(allowance, parallelEvictions-running)

	v := verdict.Open()
	for _, e := range evictions {
		subject := verdict.About(ds.KindPod, e.pod.Ref)
		exhausted := e.charged && (!e.budget.Observed || used[e.budget.Ref] >= e.budget.DisruptionsAllowed)
		switch {
		case e.pod.Terminating || e.last.Succeeded():
			v.InProgress(subject, ds.ReasonTerminating, "it is shutting down")
			continue
		case e.last.Running:
		case exhausted:
			v.InProgress(subject, ds.ReasonEvicting, "it waits for the budget "+e.budget.Name)
			continue
		case len(d.queue.Steps) < stepLimit:
			used[e.budget.Ref]++
			d.queue.Ensure(e.action, e.version())
		}
		if e.last.Failed() {
			v.Wait(subject, ds.ReasonEvictionRefused, e.last.Err, "it is tried again by itself; check the webhook or the budget that refuses it")
		} else {
			v.InProgress(subject, ds.ReasonEvicting, "it is being evicted")
		}
	}
	return v
}

// orderEvictions puts the pods under a budget first, since they go one after another.
func (d *drainer) orderEvictions(pods []model.Pod) []eviction {
	budgets := d.report.Work.Pods.Budgets
	var budgeted, free []eviction
	for _, pod := range pods {
		e := eviction{pod: pod, action: model.RemovePod{Ref: pod.Ref, UID: pod.UID, Force: budgets.Ignored}}
		e.budget, e.charged = budgets.Charged(pod)
		e.last = d.LastAttempt(e.action)
		if e.charged {
			budgeted = append(budgeted, e)
		} else {
			free = append(free, e)
		}
	}
	return append(budgeted, free...)
}
