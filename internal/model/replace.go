package model

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// HashLabel is all that ties a Deployment's pod to one of its ReplicaSets.
const HashLabel = "pod-template-hash"

// Replacement is how a pod stands that the agent replaces before it evicts it. It is read from the pod alone, so no record is needed to undo it.
type Replacement string

// The values.
const (
	NotReplaced Replacement = ""
	// Released has ReplacedAnnotation, and lacks HashLabel. Its ReplicaSet lets go of it and makes another,
	// while its Services and budgets still count it.
	Released Replacement = "released"
	// TakenBack has that label again, so its ReplicaSet adopts it, and deletes the pod that is least ready.
	TakenBack Replacement = "taken back"
)

// ArgoOptions are what a pod's own annotations tell Argo CD. The agent appends to them while the pod has its mark.
type ArgoOptions struct{ Compare, Sync string }

// MarkPod brings a Deployment's pod into that state.
type MarkPod struct {
	Ref
	UID        string
	ReplicaSet string
	Argo       ArgoOptions
	To         Replacement
}

// Mark returns the step that brings the pod into that state.
func (p Pod) Mark(to Replacement) MarkPod {
	return MarkPod{Ref: p.Ref, UID: p.UID, ReplicaSet: p.ReplicaSet, Argo: p.Argo, To: to}
}

// Key implements Action.
func (a MarkPod) Key() StepKey { return StepKey{Verb: VerbMarkPod, Ref: a.Ref, UID: a.UID} }

// ListSuccessors returns Result.Successors. A Deployment's status will not do, since it counts a released pod for a while.
type ListSuccessors struct {
	Owner
	Selector string
}

// Key implements Action.
func (a ListSuccessors) Key() StepKey { return StepKey{Verb: VerbListSuccessors, Ref: a.Ref} }

// Successors are a Deployment's pods that are on a node, and are neither ending nor being replaced. Each is named by its node.
type Successors struct{ Ready, Starting []string }

// HostPort is a port that a pod takes on its node. An empty IP is every address.
type HostPort struct {
	IP, Protocol string
	Port         int
}

// Collides reports whether the scheduler keeps two pods with these ports on different nodes.
func (p HostPort) Collides(other HostPort) bool {
	return p.Port == other.Port && p.Protocol == other.Protocol && (p.IP == other.IP || p.IP == "" || other.IP == "")
}

// PodSelector selects pods in some namespaces, or with none in all.
// A selector of namespaces counts as all, since the agent may not read their labels.
type PodSelector struct {
	Namespaces []string
	Selector   labels.Selector
}

// Covers reports whether it applies to the namespace.
func (s PodSelector) Covers(namespace string) bool {
	return len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, namespace)
}

// AntiAffinity is a required term. It keeps a pod and those that it selects off the nodes that share a value of the label TopologyKey.
type AntiAffinity struct {
	PodSelector
	TopologyKey string
}

// Neighbour is a pod on any node, with all that may keep another pod away.
type Neighbour struct {
	Node, Namespace string
	Labels          labels.Set
	HostPorts       []HostPort
	AntiAffinity    []AntiAffinity
}

// AsNeighbour returns the pod as one on that node.
func (p Pod) AsNeighbour(node string) Neighbour {
	return Neighbour{Node: node, Namespace: p.Namespace, Labels: p.Labels, HostPorts: p.HostPorts, AntiAffinity: p.AntiAffinity}
}

// MindsNeighbours reports whether the pod's spec lets other pods keep its successor off a node.
func (p Pod) MindsNeighbours() bool { return len(p.HostPorts)+len(p.AntiAffinity) > 0 }

// ListNeighbours returns Result.Neighbours. It reads every pod of the site, which is too much for an agent to watch.
type ListNeighbours struct{}

// Key implements Action.
func (ListNeighbours) Key() StepKey { return StepKey{Verb: VerbListNeighbours} }

// Selection is one selector of a Service or a NetworkPolicy.
type Selection struct {
	Kind ds.Kind
	Ref
	PodSelector
}

// ListSelections returns, as Result.Selections, those that name HashLabel.
type ListSelections struct{}

// Key implements Action.
func (ListSelections) Key() StepKey { return StepKey{Verb: VerbListSelections} }
