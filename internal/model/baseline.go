package model

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Baseline is what depends on this node, and worked before the drain. Its JSON is a stored format.
type Baseline struct {
	// NotedBy is the ID of the last operation that has added to it. It is empty if none has, as after a lost record.
	NotedBy string    `json:"notedBy,omitempty"`
	NotedAt time.Time `json:"notedAt,omitzero"`
	Vitals  []Vital   `json:"vitals,omitempty"`
	Wait    Wait      `json:"wait,omitempty"`
}

// IsNoted reports whether it is known what was broken before.
func (b Baseline) IsNoted() bool { return b.NotedBy != "" }

// Wait is how the wait for a Baseline stands.
type Wait string

// The values.
const (
	WaitOpen    Wait = ""
	WaitOverdue Wait = "overdue" // it has stalled, and the peers are held
	WaitWaived  Wait = "waived"
)

// Vital is one thing of a Baseline.
type Vital struct {
	VitalKey
	// Count is how many of it work, such as a Deployment's ready pods.
	Count int `json:"count"`
	// NeedsNode is set if it cannot return until this node is uncordoned: it fits no other, or the whole site has stopped.
	NeedsNode bool `json:"needsNode,omitempty"`
	// Pinned is how many of Count are pods that fit only this node. One that recovers on a peer does not make up for those.
	Pinned int `json:"pinned,omitempty"`
	// WasAway is set if an earlier operation has failed for it, so that the version of this one is not to blame.
	WasAway bool `json:"wasAway,omitempty"`
}

// VitalKey names an object, or with Part something of it, such as one disk of a node.
type VitalKey struct {
	Kind ds.Kind `json:"kind"`
	Ref
	Part string `json:"part,omitempty"`
}

// InstanceManagerKey names this node's instance manager for one of Longhorn's data engines.
func InstanceManagerKey(dataEngine string) VitalKey {
	return VitalKey{Kind: ds.KindNode, Part: "instance manager " + dataEngine}
}

// Owner is what keeps a pod running. That of a Deployment's pod is the Deployment, and that of a static pod is the Node.
type Owner struct {
	Kind ds.Kind
	Ref
}

// IsWatched reports whether Cluster.Owners has those of its kind.
func (o Owner) IsWatched() bool {
	return o.Kind == ds.KindDeployment || o.Kind == ds.KindStatefulSet || o.Kind == ds.KindDaemonSet
}

// IsCustom reports whether an operator makes its pods. Only such a kind is qualified with its API group, also in a stored baseline.
func (o Owner) IsCustom() bool { return schema.ParseGroupKind(string(o.Kind)).Group != "" }

// OwnerState counts an Owner's pods. For a DaemonSet, Wanted is about this node, and Ready is not set.
type OwnerState struct {
	Owner
	Ready, Wanted int

	// The rest is set for a Deployment.
	Selector string
	// Surges is set if its rolling update starts a pod beyond Wanted.
	Surges bool
	// MinReady is how long a new pod must have been ready before it counts.
	MinReady time.Duration
	// RefusesReplacement is set if its ReplaceFirstAnnotation says so.
	RefusesReplacement bool
}

// Owners are the site's Deployments, StatefulSets and DaemonSets. An agent watches them during an operation.
type Owners struct {
	Synced bool
	Err    string // why they are not
	States []OwnerState
}

// CountPods returns the owners of a namespace's pods as Result.Owners. It serves the kinds that are not watched, such as an operator's own.
type CountPods struct{ Namespace string }

// Key implements Action.
func (a CountPods) Key() StepKey { return StepKey{Verb: VerbCountPods, Ref: Ref{Name: a.Namespace}} }
