package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file is about the pods that are replaced before they are evicted. The agent releases such a pod from its ReplicaSet,
// which then makes a successor. The Deployment is never written to, so an autoscaler or a GitOps tool finds nothing to undo.

// replacement is a Deployment that gets a pod elsewhere before those on this node go.
type replacement struct {
	owner model.Owner
	// pods are its ready and its marked ones. Only the first is released, since its maxSurge may be 1.
	pods []*model.Pod
}

// isReplaced reports whether the agent has released the pod, or is giving it back.
func isReplaced(pod model.Pod) bool { return pod.Replacement != model.NotReplaced }

// AnyReplaced reports whether a pod has the agent's mark, and is not on its way out.
func AnyReplaced(f rule.Facts) bool {
	return slices.ContainsFunc(f.Cluster.Pods, func(pod model.Pod) bool { return isReplaced(pod) && !pod.Terminating })
}

// stateOf returns the zero value for an owner that is gone or unknown.
func (f *node) stateOf(owner model.Owner) model.OwnerState {
	states := f.Cluster.Owners.States
	if i := slices.IndexFunc(states, func(state model.OwnerState) bool { return state.Owner == owner }); i >= 0 {
		return states[i]
	}
	return model.OwnerState{}
}

// planReplacements finds the Deployments to replace a pod of, and tells a preview which services will have an outage.
func (s *surveyor) planReplacements() {
	if s.Mode.StopsEverything() {
		return
	}
	var owners []model.Owner
	byOwner := map[model.Owner]podPlans{}
	for _, plan := range s.pods {
		goesDown := plan.behaviour != leave || s.Op.Kind != ds.Rollout
		if plan.Role != model.Ordinary || !plan.Owner.IsWatched() || plan.Terminating || !goesDown {
			continue
		}
		owners = rule.AppendNew(owners, plan.Owner)
		switch {
		case isReplaced(*plan.Pod):
			byOwner[plan.Owner] = slices.Insert(byOwner[plan.Owner], 0, plan)
		case plan.Ready:
			byOwner[plan.Owner] = append(byOwner[plan.Owner], plan)
		}
	}
	for _, owner := range owners {
		if plans := byOwner[owner]; len(plans) > 0 {
			s.planReplacement(owner, plans)
		}
	}
}

func (s *surveyor) planReplacement(owner model.Owner, plans podPlans) {
	r := replacement{owner, slices.Concat(plans.at(first, evict), plans.at(afterItsUsers, evict))}
	state := s.stateOf(owner)
	isAllHere := state.Wanted > 0 && state.Ready <= len(plans)
	isNeeded := isAllHere || s.needsEveryPod(state, *plans[0].Pod)
	obstacle, remedy := s.obstacleToReplacing(state, plans[0])
	if obstacle == "" && isNeeded && s.IsPreview {
		var known rule.Verdict
		obstacle, remedy, known = s.readObstacle(*plans[0].Pod, func(action model.Action) model.Attempt {
			s.reads = append(s.reads, read{action: action})
			return s.LastAttempt(action)
		})
		s.verdict.Add(known)
	}
	isUnknown := !s.Cluster.Owners.Synced && s.Config.ReplaceFirst && plans[0].ReplicaSet != ""
	isDue := isNeeded && obstacle == ""
	switch {
	case len(r.pods) > 0 && (isReplaced(*r.pods[0]) || isUnknown || isDue):
		s.replacements = append(s.replacements, r)
		if i := slices.IndexFunc(s.forecast, func(item model.Item) bool { return item.Kind == ds.KindPod && item.Ref == r.pods[0].Ref }); i >= 0 {
			s.forecast[i].Note = strings.TrimSuffix("it is replaced first; "+s.forecast[i].Note, "; ")
		}
		if isAllHere && s.IsPreview && r.pods[0].ToleratesCordon {
			s.verdict.Warn(rule.About(owner.Kind, owner.Ref), ds.ReasonOutage,
				"it may have no ready pod for a while: its new pod tolerates the cordon, and can land on this node", "remove that toleration")
		}
	case isAllHere && obstacle != "" && s.IsPreview:
		s.verdict.Warn(rule.About(owner.Kind, owner.Ref), ds.ReasonOutage, "it will have no ready pod for a while: "+obstacle, remedy)
	}
}

// needsEveryPod reports whether the pod's budget would refuse its eviction for good, and allow it with one pod more.
// A budget also expects pods that have failed, so it is the Deployment that says whether another is to come.
func (f *node) needsEveryPod(state model.OwnerState, pod model.Pod) bool {
	budget, charged := f.budgets.charged(pod)
	isComplete := budget.DesiredHealthy == budget.ExpectedPods || budget.DesiredHealthy == budget.CurrentHealthy && state.Ready >= state.Wanted
	return charged && budget.DisruptionsAllowed == 0 && isComplete
}

// withoutReplaced leaves out the pods whose budget gets another pod before it is asked.
func (f *node) withoutReplaced(pods []*model.Pod) []*model.Pod {
	return slices.DeleteFunc(pods, func(pod *model.Pod) bool {
		return slices.ContainsFunc(f.replacements, func(r replacement) bool { return slices.Contains(r.pods, pod) })
	})
}

// replaceAndEvict evicts those of the pods that wait for no successor. It is open once they are gone, and each replacement has ended.
func (d *actor) replaceAndEvict(pods []*model.Pod, allowance int) rule.Verdict {
	v := rule.Open()
	stepLimit := len(d.Queue.Steps) + min(allowance, parallelEvictions-d.Queue.Recent(model.VerbMarkPod, 0))
	for _, r := range d.replacements {
		replaced := d.replace(r, len(d.Queue.Steps) < stepLimit)
		v.Add(replaced)
		if replaced.IsOpen() {
			v.Add(d.budgets.check(r.pods))
		} else {
			// A successor may need a pod that fits only this node, such as its database.
			pods = slices.DeleteFunc(pods, func(pod *model.Pod) bool { return slices.Contains(r.pods, pod) || pod.Pinned && !pod.Terminating })
		}
	}
	return rule.All(v, d.evict(pods, allowance))
}

const (
	// placeTimeout is how long a ReplicaSet and the scheduler get for a pod. It covers a change of their leader.
	placeTimeout    = 30 * time.Second
	successorsEvery = 2 * time.Second
)

type (
	successorGivenUp rule.Each[model.Owner]
	// These go by the UID of the marked pod.
	releaseFails     rule.Each[string]
	successorAwaited rule.Each[string]
	successorUnready rule.Each[string]
	successorPlaced  rule.Each[string]
	successorReady   rule.Each[string]
	adoptionAwaited  rule.Each[string]
)

// replace is open once the pods may be evicted: a successor serves, or none is waited for any longer.
func (d *actor) replace(r replacement, mayRelease bool) rule.Verdict {
	pod := *r.pods[0]
	if !d.Cluster.Owners.Synced {
		return d.awaitOwners()
	}
	givenUp := successorGivenUp{Of: r.owner}
	if d.Clock.Latch(givenUp, pod.Replacement == model.TakenBack) {
		if pod.Replacement != model.Released || pod.Finished { // no ReplicaSet adopts a finished pod
			return rule.Open()
		}
		return d.mark(pod, model.TakenBack)
	}

	v := rule.Working(rule.About(r.owner.Kind, r.owner.Ref), ds.ReasonReplacing, pod.Name+" goes once a new pod is ready on another node")
	var serves bool
	var failure string
	if pod.Replacement == model.Released {
		serves, failure = d.awaitSuccessor(pod, d.stateOf(r.owner), &v)
	} else {
		failure = d.release(pod, mayRelease, &v)
	}
	if serves {
		return rule.Open()
	}
	if failure != "" {
		d.Clock.Since(givenUp)
		d.Queue.Announce(model.WarningEvent("NotReplaced", fmt.Sprintf("the pod %s goes without a replacement: %s", pod.Ref, failure)))
		d.Clock.WakeSoon()
	}
	return v
}

// release has the ReplicaSet make a successor, or says why none will come. It adds what it waits for to v.
func (d *actor) release(pod model.Pod, mayRelease bool, v *rule.Verdict) (failure string) {
	last := d.LastAttempt(pod.Mark(model.Released))
	hasFailed := last.Failed() && last.Version == d.markVersion(model.Released)
	if last.Denied && last.Version == d.markVersion(model.Released) || hasFailed && d.Clock.Lasted(releaseFails{Of: pod.UID}, placeTimeout) {
		return "the agent cannot release it: " + last.Err
	}
	if !mayRelease {
		return ""
	}
	obstacle, _, known := d.readObstacle(pod, func(action model.Action) model.Attempt {
		return d.Queue.RunToSuccess(action, fmt.Sprint(d.Op.ID, "/", d.Op.Stall.Count), rule.MaxBackoff)
	})
	v.Add(known)
	if known.IsOpen() && obstacle == "" {
		v.Add(d.mark(pod, model.Released))
	}
	return obstacle
}

// awaitSuccessor reports whether the released pod may go, or why its successor is given up. It adds the wait's progress to v.
func (d *actor) awaitSuccessor(pod model.Pod, state model.OwnerState, v *rule.Verdict) (serves bool, failure string) {
	if state.Wanted == 0 {
		return true, ""
	}
	found, read := d.successorsOf(pod, state)
	v.Add(read)
	isPeer := func(name string) bool { return name != d.Self() }
	budget, charged := d.budgets.charged(pod)
	// A pod that was elsewhere all along does not make up for this one in a budget that needs them all.
	isEnough := !charged || budget.DisruptionsAllowed > 0 || len(found.Ready) >= state.Wanted
	isReady := slices.ContainsFunc(found.Ready, isPeer) && isEnough
	wasPlaced := d.Clock.Latch(successorPlaced{Of: pod.UID}, isReady || slices.ContainsFunc(found.Starting, isPeer))

	limit := d.Limits().PodStart
	v.Reached(rule.About(ds.KindPod, pod.Ref), "released", 1)
	v.Allow(limit + state.MinReady)
	if isReady {
		return d.Clock.Lasted(successorReady{Of: pod.UID}, state.MinReady), ""
	}
	began := d.Clock.Since(successorUnready{Of: pod.UID}) // one failed probe of a successor that has served starts it anew
	switch {
	case !read.IsOpen():
		return false, ""
	case d.Clock.Passed(began + limit):
		return false, "no new pod has become ready within " + phrase.Duration(limit)
	case !wasPlaced && d.Clock.Passed(began+placeTimeout):
		return false, "no new pod has been made and placed on another node within " + phrase.Duration(placeTimeout)
	}
	return false, ""
}

// successorsOf is open once it knows them. Each answer is from after the pod was seen with its mark.
func (d *actor) successorsOf(pod model.Pod, state model.OwnerState) (model.Successors, rule.Verdict) {
	list := model.ListSuccessors{Owner: state.Owner, Selector: state.Selector}
	interval := successorsEvery
	if d.Clock.Running(successorReady{Of: pod.UID}) { // its loss shows in state.Ready
		interval = placeTimeout
	}
	last := d.Queue.Poll(list, fmt.Sprint(pod.UID, d.Clock.Since(successorAwaited{Of: pod.UID}), state.Ready), interval)
	if last.Successors == nil {
		return model.Successors{}, rule.All(rule.Failure(list, last), rule.Working(rule.API(), ds.ReasonReading, "reading the pods of "+state.String()))
	}
	found := *last.Successors
	found.Ready = slices.DeleteFunc(slices.Clone(found.Ready), func(node string) bool { return !d.Nodes[node].Ready }) // its status is outdated
	return found, rule.Open()
}

func (d *actor) awaitOwners() rule.Verdict {
	if err := d.Cluster.Owners.Err; err != "" {
		return rule.Waiting(rule.API(), ds.ReasonReadFailed, "cannot read the Deployments: "+err, "it is tried again by itself; zedkube doctor checks the permissions")
	}
	return rule.Working(rule.API(), ds.ReasonReading, "reading the Deployments")
}

// markVersion lets each try at a drain ask again for what an earlier one was denied.
func (d *actor) markVersion(to model.Replacement) string { return fmt.Sprint(to, d.Op.Stall.Count) }

// mark is never open, since the caller asks only until the pod shows the change.
func (d *actor) mark(pod model.Pod, to model.Replacement) rule.Verdict {
	v := d.Queue.EnsureOrBlock(pod.Mark(to), d.markVersion(to))
	if to != model.Released {
		v.InProgress(rule.About(ds.KindPod, pod.Ref), ds.ReasonRestoring, "it is given back to its ReplicaSet")
	}
	return v
}

// endReplacements is open once no pod has the agent's mark.
func (d *actor) endReplacements() rule.Verdict {
	v := rule.Open()
	for _, pod := range d.Cluster.Pods {
		if isReplaced(pod) && !pod.Terminating {
			v.Add(d.endReplacement(pod))
		}
	}
	return v
}

// endReplacement gives the pod back, unless its Deployment has all its pods without it. The ReplicaSet would then delete
// one of two that look ready, and might keep this one, whose status may be from before a boot.
func (d *actor) endReplacement(pod model.Pod) rule.Verdict {
	subject := rule.About(ds.KindPod, pod.Ref)
	mayBeAdopted := pod.Replacement == model.TakenBack || d.Queue.Unseen(pod.Mark(model.TakenBack), d.markVersion(model.TakenBack))
	awaitsAdoption := rule.Waiting(subject, ds.ReasonRestoring, "its ReplicaSet has not adopted it yet", "wait; if it stays so, check the controller manager, or delete the pod")
	switch {
	case pod.Replacement == model.TakenBack && pod.OwnerUID != "":
		return d.mark(pod, model.NotReplaced)
	case mayBeAdopted && !d.Clock.Lasted(adoptionAwaited{Of: pod.UID}, placeTimeout): // after that, a rollout may have removed the ReplicaSet
		return awaitsAdoption
	case !d.Cluster.Owners.Synced:
		return d.awaitOwners()
	}
	state := d.stateOf(pod.Owner)
	removal := model.RemovePod{Ref: pod.Ref, UID: pod.UID, Force: true} // a ReplicaSet asks no budget about a surplus either
	if state.Wanted > 0 && !pod.Finished && !d.Queue.Unseen(removal, "surplus") {
		switch found, read := d.successorsOf(pod, state); {
		case !read.IsOpen():
			return read
		case len(found.Ready) >= state.Wanted:
		case pod.Replacement == model.Released:
			return d.mark(pod, model.TakenBack)
		default:
			return awaitsAdoption
		}
	}
	return rule.All(d.Queue.EnsureOrBlock(removal, "surplus"), rule.Working(subject, ds.ReasonRestoring, "it is deleted, since it has been replaced"))
}
