package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// deployment has one ReplicaSet, whose pods may run on any node. Its OwnerState has its spec. A budget of its name counts its pods.
type deployment struct {
	model.Owner
	startTime time.Duration
	starts    map[string]podStart // by UID
	// excused has the UIDs of the pods that have had nowhere to go, or whose successor has been given up.
	excused map[string]bool
}

type podStart struct {
	boot    string
	readyAt time.Duration
}

// AddDeployment adds one with a rolling update, and a ready pod on each of the nodes: NAME-1, NAME-2 and so on. It returns its state.
func (w *World) AddDeployment(name string, startTime time.Duration, nodes ...string) *model.OwnerState {
	d := &deployment{
		Owner: model.Owner{Kind: ds.KindDeployment, Ref: model.Ref{Namespace: Namespace, Name: name}}, startTime: startTime,
		starts: map[string]podStart{}, excused: map[string]bool{},
	}
	for _, node := range nodes {
		pod := w.newReplica(d)
		pod.Node, pod.Pending, pod.Ready = node, false, true
		d.starts[pod.UID] = podStart{boot: w.Host(node).BootID}
		w.AddPod(pod)
	}
	w.deployments = append(w.deployments, d)
	w.Owners = append(w.Owners, model.OwnerState{Owner: d.Owner, Ready: len(nodes), Wanted: len(nodes), Selector: "app=" + name, Surges: true})
	return &w.Owners[len(w.Owners)-1]
}

func (w *World) newReplica(d *deployment) Pod {
	pod := w.NewPod(fmt.Sprint(d.Name, "-", len(d.starts)+1), "")
	pod.Labels, pod.Owner, pod.OwnerUID, pod.ReplicaSet = labels.Set{"app": d.Name, model.HashLabel: "hash"}, d.Owner, ownerUID(d.Name), d.Name+"-hash"
	pod.Pending, pod.Ready = true, false
	d.starts[pod.UID] = podStart{}
	return pod
}

// podsOf returns those that are not ending. The pointers last until Pods grows or shrinks.
func (w *World) podsOf(owner model.Owner) (pods []*Pod) {
	for i := range w.Pods {
		if pod := &w.Pods[i]; pod.Owner == owner && !pod.Terminating {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (w *World) runDeployments() {
	for _, d := range w.deployments {
		for _, pod := range w.podsOf(d.Owner) {
			w.runReplica(d, pod)
		}
		if state := find(w.Owners, func(s *model.OwnerState) bool { return s.Owner == d.Owner }); state != nil && !w.Paused[ReplicaSet] {
			w.runReplicaSet(d, state)
		}
		if budget := find(w.Budgets, func(b *model.Budget) bool { return b.Ref == d.Ref }); budget != nil {
			pods := w.podsOf(d.Owner)
			budget.ExpectedPods, budget.CurrentHealthy = len(pods), countReady(pods)
			budget.DisruptionsAllowed = max(0, budget.CurrentHealthy-budget.DesiredHealthy)
		}
	}
}

func countReady(pods []*Pod) int {
	return len(slices.DeleteFunc(slices.Clone(pods), func(pod *Pod) bool { return !pod.Ready }))
}

// runReplica is the scheduler and the kubelet. The status of the last boot stands until the kubelet has reported.
func (w *World) runReplica(d *deployment, pod *Pod) {
	other := find(w.Nodes, func(node *model.Node) bool { return node.Name != pod.Node && w.takesWork(node.Name) })
	if pod.Node == "" && other != nil && !w.Paused[Scheduler] {
		pod.Node = other.Name
		return
	}
	pod.Pinned = !slices.ContainsFunc(w.Nodes, func(node model.Node) bool { return node.Name != pod.Node && node.Ready && !node.Unschedulable })
	d.excused[pod.UID] = d.excused[pod.UID] || pod.Pinned || pod.Replacement == model.TakenBack
	switch h, start := w.Host(pod.Node), d.starts[pod.UID]; {
	case h == nil || !h.started || !h.reported || pod.Finished:
	case start.boot != h.BootID:
		d.starts[pod.UID] = podStart{boot: h.BootID, readyAt: w.clock.now + d.startTime}
		pod.Pending, pod.Ready, pod.Run = false, false, w.newRun(pod.Node)
		w.alarm(d.startTime, w.requestTick)
	case w.clock.now >= start.readyAt && !w.Paused[Readiness]:
		pod.Ready = true
	}
}

// runReplicaSet owns the pods that have its label. Of a surplus it deletes the least ready, and then the youngest.
func (w *World) runReplicaSet(d *deployment, state *model.OwnerState) {
	var owned []*Pod
	for _, pod := range w.podsOf(d.Owner) {
		pod.OwnerUID = ""
		if pod.Replacement != model.Released {
			pod.OwnerUID = ownerUID(d.Name)
			owned = append(owned, pod)
		}
	}
	slices.SortStableFunc(owned, func(a, b *Pod) int { return cmp.Compare(countReady([]*Pod{b}), countReady([]*Pod{a})) })
	kept := min(len(owned), state.Wanted)
	for _, pod := range owned[kept:] {
		pod.Terminating = true
	}
	state.Ready = countReady(owned[:kept])
	w.deletePods(func(pod Pod) bool { return pod.Terminating && pod.Node == "" })
	for range state.Wanted - kept {
		w.AddPod(w.newReplica(d))
	}
}

func (w *World) markPod(mark model.MarkPod) {
	if pod := find(w.Pods, func(p *Pod) bool { return p.UID == mark.UID }); pod != nil {
		pod.Replacement = mark.To
	}
}

func (w *World) listSuccessors(owner model.Owner) *model.Successors {
	var found model.Successors
	for _, pod := range w.podsOf(owner) {
		switch {
		case pod.Node == "" || pod.Replacement != model.NotReplaced:
		case pod.Ready:
			found.Ready = append(found.Ready, pod.Node)
		default:
			found.Starting = append(found.Starting, pod.Node)
		}
	}
	return &found
}

func (w *World) listNeighbours() (neighbours []model.Neighbour) {
	for _, pod := range w.Pods {
		neighbours = append(neighbours, pod.AsNeighbour(pod.Node))
	}
	return neighbours
}

// judgeReplicaRemoved checks that the agent takes no Deployment's last ready pod away, if that could have been replaced first.
// The scheduler here minds no neighbours, so a pod that does is not judged. Nor is any beside a selector that names its label.
func (w *World) judgeReplicaRemoved(pod Pod) {
	d := find(w.deployments, func(d **deployment) bool { return (*d).Owner == pod.Owner })
	state := find(w.Owners, func(s *model.OwnerState) bool { return s.Owner == pod.Owner })
	if d == nil || state == nil || !pod.Ready || pod.MindsNeighbours() || len(w.Selections) > 0 || countReady(w.podsOf(pod.Owner)) > 1 {
		return
	}
	isReplaceable := w.Config.ReplaceFirst && state.Wanted > 0 && state.Surges && !state.RefusesReplacement && !pod.RefusesReplacement && !pod.HasExclusiveClaim
	judged := w.Host(pod.Node).judged
	wasGivenUp := (*d).excused[pod.UID] || pod.Replacement == model.TakenBack || w.faultOf(model.MarkPod{}).Result != nil
	if isReplaceable && !wasGivenUp && !judged.hurries && !judged.askedToShutDown {
		w.harm("service: %s is the last ready pod of %s, and goes before it has been replaced", pod.Name, pod.Owner.Name)
	}
}

// replacementsOn lists the node's pods that its agent has yet to evict or give back.
func (w *World) replacementsOn(node string) (marks []string) {
	for _, pod := range w.Pods {
		if pod.Node == node && pod.Replacement != model.NotReplaced && !pod.Terminating {
			marks = append(marks, fmt.Sprintf("the pod %s is marked as %s", pod.Name, pod.Replacement))
		}
	}
	return marks
}
