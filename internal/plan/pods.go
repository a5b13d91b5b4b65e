package plan

import (
	"maps"
	"slices"

	. "github.com/zedkube/zedkube/internal/model"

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

func podKey(p Pod) string { return p.String() + " (" + p.UID + ")" }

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
			scaled = append(scaled, pod)
		case offline >= 0:
			d.foresee(Evict, ds.KindPod, pod.Ref, "its volume goes offline")
			j.last = append(j.last, pod)
		case pod.OwnerUID == "":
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
	case d.nowhere && !usesLonghorn && (pod.Essential || pod.Namespace == d.Cluster.Longhorn.Namespace || pod.OwnerUID == ""):
		// Stopping VMs and detaching volumes needs the first kinds, and nothing would
		// bring back the last. The kubelet starts them again at power-on.
		return true
	}
	return d.cameBack(pod)
}

// cameBack spots a controller that puts its pods on this node despite the
// cordon, against which evicting would never end.
func (d *decider) cameBack(pod Pod) bool {
	if pod.OwnerUID == "" {
		return false
	}
	next := d.out.Memory
	generation, seen := d.Memory.generation[pod.UID]
	if !seen {
		generation = d.Memory.returns[pod.OwnerUID]
	}
	next.generation[pod.UID] = generation
	if d.attempt(RemovePod{Ref: pod.Ref, UID: pod.UID}).Version != "" {
		next.returns[pod.OwnerUID] = max(next.returns[pod.OwnerUID], generation+1)
	}
	// Without a toleration, the first may have been placed before the scheduler saw the cordon.
	if generation >= 2 || generation == 1 && pod.ToleratesCordon {
		d.warn(about(ds.KindPod, pod.Ref), ds.ReasonPodReturns, "its controller puts it back on this node despite the cordon, so it is left here",
			"remove its toleration or its nodeName")
		return true
	}
	return false
}
