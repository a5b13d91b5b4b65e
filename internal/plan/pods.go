package plan

import (
	"fmt"
	"maps"
	"slices"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type podJob struct {
	evict    []Pod
	last     []Pod // users of volumes that go offline
	lastHeld bool  // by a budget
	managers []Pod
	// keptClaims belong to pods that stay, so their volumes will not detach.
	keptClaims map[Ref]bool
}

func (p Pod) key() string { return p.String() + " (" + p.UID + ")" }

// surveyPods sorts the pods by when they go, if they do.
func (d *decider) surveyPods(storage storageJob) podJob {
	j := podJob{keptClaims: map[Ref]bool{}}
	longhornClaims := map[Ref]bool{}
	for _, v := range d.Cluster.Longhorn.Volumes {
		longhornClaims[v.Claim] = true
	}
	if d.rec.Op.Cordoned {
		maps.Copy(d.out.Memory.returns, d.Memory.returns)
	}
	pinned, scaled := false, []Pod{}
	for _, pod := range d.Cluster.Pods {
		usesLonghorn := slices.ContainsFunc(pod.Claims, func(claim Ref) bool { return longhornClaims[claim] })
		offline := slices.IndexFunc(pod.Claims, func(claim Ref) bool { return storage.offlineClaims[claim].Name != "" })
		switch {
		case pod.Role == Launcher || pod.Role == Hotplug: // they go with their VM
		case pod.Role == InstanceManager:
			j.managers = append(j.managers, pod)
		case d.stays(pod, usesLonghorn):
			pinned = pinned || usesLonghorn
			for _, claim := range pod.Claims {
				j.keptClaims[claim] = true
			}
		case offline >= 0 && len(scalable(storage.offlineClaims[pod.Claims[offline]])) > 0:
			d.foresee(Stop, ds.KindPod, pod.Ref, "its volume goes offline")
			scaled = append(scaled, pod)
		case offline >= 0:
			d.foresee(Evict, ds.KindPod, pod.Ref, "its volume goes offline")
			j.last = append(j.last, pod)
		case pod.Owner == "":
			d.foresee(Evict, ds.KindPod, pod.Ref, "no controller will make it again")
			j.evict = append(j.evict, pod)
		default:
			d.foresee(Evict, ds.KindPod, pod.Ref, "")
			j.evict = append(j.evict, pod)
		}
	}
	// Longhorn never releases an instance manager that serves a pod that stays.
	// A driver's restart has no need to stop the replicas.
	if len(j.managers) > 0 && (pinned || d.nowhere || len(storage.offline) > 0 || d.onlyRollout() || d.managerIsKept()) {
		j.managers = nil
	}
	d.checkBudgets(j.evict)
	j.lastHeld = d.blocked(func() { d.checkBudgets(append(scaled, j.last...)) })
	return j
}

func (d *decider) stays(pod Pod, usesLonghorn bool) bool {
	switch {
	case pod.Role == Resident || pod.Labels[SkipDrainLabel] == "true":
		return true
	case d.onlyRollout() && !d.rolloutEvicts(pod):
		return true
	case d.nowhere && !usesLonghorn && (pod.Essential || pod.Namespace == d.Cluster.Longhorn.Namespace || pod.Owner == ""):
		// Stopping VMs and detaching volumes needs the first kinds, and nothing would
		// bring back the last. The kubelet starts them again at power-on.
		return true
	}
	return d.cameBack(pod)
}

// cameBack spots a controller that puts its pods on this node despite the
// cordon, against which evicting would never end.
func (d *decider) cameBack(pod Pod) bool {
	if pod.Owner == "" {
		return false
	}
	next := d.out.Memory
	generation, seen := d.Memory.generation[pod.UID]
	if !seen {
		generation = d.Memory.returns[pod.Owner]
	}
	next.generation[pod.UID] = generation
	if d.attempt(RemovePod{}, pod.key()).Version != "" {
		next.returns[pod.Owner] = max(next.returns[pod.Owner], generation+1)
	}
	// Without a toleration, the first may have been placed before the scheduler saw the cordon.
	if generation >= 2 || generation == 1 && pod.ToleratesCordon {
		d.warn(about(ds.KindPod, pod.Ref), ds.ReasonPodReturns, "its controller puts it back on this node despite the cordon, so it is left here",
			"remove its toleration or its nodeName")
		return true
	}
	return false
}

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
func (b Budget) charges(pod Pod) bool {
	return pod.Ready || !b.AllowsUnready && (b.Desired == 0 || b.Healthy < b.Desired)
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
		if len(budgets) == 0 || !budgets[0].charges(pod) || budgets[0].Current && budgets[0].Allowed > 0 || named[budgets[0].Ref] {
			continue
		}
		b := budgets[0]
		named[b.Ref] = true
		message := fmt.Sprintf("it keeps %s here: %d of %d pods are healthy, and it needs %d", pod.Name, b.Healthy, b.Expected, b.Desired)
		remedy := "wait for the other pods to become ready, or ask with --ignore-budgets"
		switch {
		case pod.Role == InstanceManager:
			message, remedy = "Longhorn has not released its instance manager yet", "wait; if it stays so, check Longhorn's node-drain-policy"
		case b.Desired >= b.Expected:
			remedy = "add a replica or loosen the budget, or ask with --ignore-budgets"
		}
		d.wait(about(ds.KindBudget, b.Ref), ds.ReasonBudgetExhausted, message, remedy)
	}
}

// evict removes all the pods at once, except that it asks a budget for no more
// than it allows. A change of the budget, not a timer, brings the next try.
func (d *decider) evict(pods []Pod) {
	used := map[Ref]int{}
	for _, pod := range pods {
		a := d.attempt(RemovePod{}, pod.key())
		for _, b := range d.budgetsOf(pod) {
			if b.charges(pod) && (a.Running || a.succeeded() && a.Version == b.Version) {
				used[b.Ref]++
			}
		}
	}
	for _, pod := range pods {
		subject := about(ds.KindPod, pod.Ref)
		a, version := d.attempt(RemovePod{}, pod.key()), "free"
		if pod.Terminating || a.succeeded() {
			d.work(subject, ds.ReasonTerminating, "it is shutting down")
			continue
		}
		if budgets := d.budgetsOf(pod); len(budgets) == 1 && budgets[0].charges(pod) && !a.Running {
			b := budgets[0]
			if !b.Current || used[b.Ref] >= b.Allowed {
				d.work(subject, ds.ReasonEvicting, "it waits for the budget "+b.Name)
				continue
			}
			used[b.Ref]++
			version = b.Version
		}
		if a = d.try(step(RemovePod{Ref: pod.Ref, UID: pod.UID, Force: d.ignoresBudgets()}, pod.key(), version)); a.failed() {
			d.wait(subject, ds.ReasonEvictionRefused, a.Err, "it is tried again by itself; check the webhook or the budget that refuses it")
		} else {
			d.work(subject, ds.ReasonEvicting, "it is being evicted")
		}
	}
}
