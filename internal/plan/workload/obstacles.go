package workload

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file is about why a pod is not replaced first.

// obstacleToReplacing says why no second pod may run beside this one, or "".
func (s *surveyor) obstacleToReplacing(state model.OwnerState, pod podPlan) (obstacle, remedy string) {
	const addReplica = "run a second replica on another node"
	budgets := s.budgets.covering(*pod.Pod)
	switch {
	case pod.Owner.Kind != ds.KindDeployment:
		return "a StatefulSet cannot run one of its pods twice", addReplica
	case pod.Pinned:
		return "its pod fits no other node", "let it run on another node"
	case pod.behaviour == leave || pod.behaviour == stay:
		return "its pod stays, and restarts with its host", addReplica
	case pod.order == withStops:
		return "its volume goes offline", "give the volume a replica on another node"
	case pod.HasExclusiveClaim:
		return "only one node at a time can mount its claim", "give it a ReadWriteMany file system, if two of its pods may share the data"
	case !state.Surges:
		return "its strategy is Recreate, or its maxSurge is 0", "give it a rolling update with a maxSurge, if two of its pods may run at once"
	case state.RefusesReplacement || pod.RefusesReplacement:
		return "its annotation " + model.ReplaceFirstAnnotation + " is false", "remove the annotation"
	case !s.Config.ReplaceFirst:
		return "drain.replaceFirst is off", "turn it on"
	case len(budgets) > 1 || len(budgets) == 1 && budgets[0].DesiredHealthy > budgets[0].ExpectedPods:
		return "its budget would not let the pod go, even with a second one", "correct the budget"
	}
	for _, budget := range s.budgets.byNamespace[pod.Namespace] {
		if goesByHash(budget.Selector, *pod.Pod) {
			return selectedByHash(ds.KindBudget, budget.Ref)
		}
	}
	return "", ""
}

// readObstacle finds the obstacles that no watch shows. known is open once ask has had all its answers.
// The agent asks once in each try at a drain, when its first pod is to be released, since that costs calls and since pods move during a roll.
func (f *node) readObstacle(pod model.Pod, ask func(model.Action) model.Attempt) (obstacle, remedy string, known rule.Verdict) {
	reads := []model.Action{model.ListSelections{}}
	if pod.MindsNeighbours() {
		reads = append(reads, model.ListNeighbours{})
	}
	known = rule.Open()
	for _, read := range reads {
		if last := ask(read); last.Failed() {
			known.Add(rule.Failure(read, last))
		} else if !last.Succeeded() {
			known.InProgress(rule.API(), ds.ReasonReading, "reading what may keep a pod from being replaced")
		}
	}
	if !known.IsOpen() {
		return "", "", known
	}
	for _, selection := range f.LastAttempt(model.ListSelections{}).Selections {
		if selection.Covers(pod.Namespace) && goesByHash(selection.Selector, pod) {
			obstacle, remedy = selectedByHash(selection.Kind, selection.Ref)
			return obstacle, remedy, known
		}
	}
	if pod.MindsNeighbours() {
		obstacle, remedy = f.obstacleAmong(f.LastAttempt(model.ListNeighbours{}).Neighbours, pod)
	}
	return obstacle, remedy, known
}

// goesByHash reports whether the pod's release would change what the selector says of it.
func goesByHash(selector labels.Selector, pod model.Pod) bool {
	released := maps.Clone(pod.Labels)
	delete(released, model.HashLabel)
	return selector.Matches(pod.Labels) != selector.Matches(released)
}

func selectedByHash(kind ds.Kind, ref model.Ref) (obstacle, remedy string) {
	return fmt.Sprintf("the %s %s selects by the label %s, which a pod loses while it is replaced", kind, ref, model.HashLabel), "select by other labels"
}

// obstacleAmong says why the neighbours leave no peer for the pod's successor, or "". The pod itself is one of them.
func (f *node) obstacleAmong(neighbours []model.Neighbour, pod model.Pod) (obstacle, remedy string) {
	peers := slices.Clone(pod.FeasibleNodes)
	collides := func(port model.HostPort) bool { return slices.ContainsFunc(pod.HostPorts, port.Collides) }
	for _, other := range neighbours {
		if slices.ContainsFunc(other.HostPorts, collides) {
			peers = slices.DeleteFunc(peers, func(peer string) bool { return peer == other.Node })
		}
	}
	if len(peers) == 0 {
		return "its host port is taken on every other node that it fits", "free that port on another node, or use a Service in its place"
	}
	successor := pod.AsNeighbour("")
	for _, other := range neighbours {
		for _, key := range slices.Concat(keysThatPart(successor, other), keysThatPart(other, successor)) {
			if domain, found := f.Nodes[other.Node].Labels[key]; found {
				peers = slices.DeleteFunc(peers, func(peer string) bool { return f.Nodes[peer].Labels.Has(key) && f.Nodes[peer].Labels[key] == domain })
			}
		}
	}
	if len(peers) == 0 {
		return "pod anti-affinity keeps a second pod off every other node that it fits", "make that anti-affinity preferred, or add a node"
	}
	return "", ""
}

// keysThatPart returns the topology keys of those of the pod's terms that select the other.
func keysThatPart(pod, other model.Neighbour) (keys []string) {
	for _, term := range pod.AntiAffinity {
		if term.Covers(other.Namespace) && term.Selector.Matches(other.Labels) {
			keys = append(keys, term.TopologyKey)
		}
	}
	return keys
}
