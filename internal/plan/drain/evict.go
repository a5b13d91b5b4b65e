package drain

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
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
// allows, except now and then. It is open once the pods are gone.
func (d *drainer) evict(pods []model.Pod, allowance int) rule.Verdict {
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
			d.noteDisruption(e)
			d.evictAgainstBudget(e)
			v.InProgress(subject, ds.ReasonEvicting, "it waits for the budget "+e.budget.Name)
			continue
		case len(d.queue.Steps) < stepLimit:
			used[e.budget.Ref]++
			d.noteDisruption(e)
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

// noteDisruption leaves out Longhorn's own budget, which is made anew and tells nothing.
func (d *drainer) noteDisruption(e eviction) {
	if e.charged && e.pod.Role != model.InstanceManager {
		d.noteBudget(e.budget)
	}
}

// noteBudget has the way back wait for the budget's pods.
func (d *drainer) noteBudget(budget model.Budget) {
	if !slices.ContainsFunc(d.journal.Disrupted, func(b model.DisruptedBudget) bool { return b.Ref == budget.Ref }) {
		d.journal.Disrupted = append(d.journal.Disrupted, model.DisruptedBudget{Ref: budget.Ref, Healthy: budget.CurrentHealthy})
	}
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
func (d *drainer) evictAgainstBudget(e eviction) {
	waited := d.Clock.Lasted(budgetUnchanged{podUID: e.pod.UID, version: e.version()}, firstRefusedEviction)
	triedLately := e.last.Ended != 0 && !d.Clock.Passed(e.last.Ended+refusedEvictionEvery)
	if waited && !triedLately {
		d.queue.Ensure(e.action, e.version())
	}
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
