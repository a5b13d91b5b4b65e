package model

import (
	"maps"
	"slices"
	"strings"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Step is one thing to do now. Taking it twice does no harm.
type Step struct {
	Action Action
	// Version is the state that the step was decided on, often a resourceVersion.
	// A step that has succeeded is not taken again for the same Version.
	Version string
}

// Key is the same for every try of the step.
func (s Step) Key() StepKey { return s.Action.Key() }

// Action is what a step does. The step files and order.go have its types.
type Action interface {
	// Key tells the action and its object from all others.
	Key() StepKey
}

// StepKey is what a step does, and to which object. At most one step with a key runs at a time.
type StepKey struct {
	Verb Verb
	Kind string // only where the verb applies to several kinds
	Ref
	UID string // only where a successor may have the same name
}

// String reads as an order, such as "evict apps/web-0".
func (k StepKey) String() string {
	return strings.Join(strings.Fields(string(k.Verb)+" "+k.Kind+" "+k.Ref.String()), " ")
}

// Verb is what a step does, in words that fit after "cannot".
type Verb string

// The verbs, one for each type of Action.
const (
	VerbPatchNode        Verb = "patch the Node"
	VerbReadNode         Verb = "read the Node"
	VerbSetTurn          Verb = "write the turn of"
	VerbMigrate          Verb = "migrate"
	VerbDeleteMigration  Verb = "delete the migration"
	VerbSetRunStrategy   Verb = "set the run strategy of"
	VerbDeleteVMI        Verb = "delete the VMI"
	VerbCreateVMI        Verb = "create the VMI"
	VerbDryRunCreateVMI  Verb = "try to create the VMI"
	VerbCancelEvacuation Verb = "cancel the evacuation of"
	VerbRemovePod        Verb = "evict"
	VerbMarkPod          Verb = "relabel the pod"
	VerbListSuccessors   Verb = "list the pods of"
	VerbListNeighbours   Verb = "list the pods of all nodes"
	VerbListSelections   Verb = "list the Services and NetworkPolicies"
	VerbCreatePod        Verb = "create the pod"
	VerbDryRunCreatePod  Verb = "try to create the pod"
	VerbCountPods        Verb = "count the pods in"
	VerbReadScale        Verb = "read the scale of"
	VerbScale            Verb = "scale"
	VerbSetReplicas      Verb = "set the replicas of"
	VerbRemoveReplica    Verb = "remove the replica"
	VerbEvictStorage     Verb = "set the eviction of the Longhorn node"
	VerbSetOrderStatus   Verb = "write the status of the"
	VerbCopyHistory      Verb = "copy the history to the cluster"
	VerbCopyRecord       Verb = "copy the record to the cluster"
	VerbConfirm          Verb = "read the cluster afresh"
	VerbRun              Verb = "run"
	VerbSetGuard         Verb = "set the guard"
	VerbFetchImage       Verb = "download the image"
	VerbRemoveImages     Verb = "remove the images"
)

// OnlyReads reports whether a step with this verb asks the cluster something, and changes nothing.
func (v Verb) OnlyReads() bool {
	return slices.Contains([]Verb{VerbReadNode, VerbCountPods, VerbListSuccessors, VerbListNeighbours, VerbListSelections, VerbReadScale, VerbDryRunCreateVMI, VerbDryRunCreatePod}, v)
}

// OnHost reports whether a step with this verb acts on the host, and leaves the cluster alone.
func (v Verb) OnHost() bool {
	return v == VerbRun || v == VerbSetGuard || v == VerbFetchImage || v == VerbRemoveImages
}

// PatchNode patches this node, if it is still at the step's Version. An empty value removes its key.
type PatchNode struct {
	Unschedulable       *bool
	Tainted             *bool // sets or removes DrainTaint
	Avoided             *bool // sets or removes WaitingTaint
	Annotations, Labels map[string]string
	Report              *Report // replaces ReportAnnotation
	// OnlyNews gives the patch a key of its own, so that its failures never hold up a cordon.
	OnlyNews bool
}

// Key implements Action.
func (a PatchNode) Key() StepKey {
	if a.OnlyNews {
		return StepKey{Verb: VerbPatchNode, Kind: "with the agent's report"}
	}
	return StepKey{Verb: VerbPatchNode}
}

// IsEmpty reports whether the patch would change nothing.
func (a PatchNode) IsEmpty() bool {
	return a.Unschedulable == nil && a.Tainted == nil && a.Avoided == nil && len(a.Annotations) == 0 && len(a.Labels) == 0 && a.Report == nil
}

// ReadNode returns a peer as Result.Node, without a UID if there is no such Node.
type ReadNode struct{ Name string }

// Key implements Action.
func (a ReadNode) Key() StepKey { return StepKey{Verb: VerbReadNode, Ref: Ref{Name: a.Name}} }

// SetTurn writes one node's entry, if the Lease is still at the step's Version.
type SetTurn struct {
	Node    string
	Turn    *Turn    // nil removes it
	Holders []string // all of them, after this write
	// Halts replaces the node's halts in the same write, unless it is nil.
	Halts *[]Hold
	// Retired replaces the node's entry in Lease.Retired in the same write, unless it is nil. An empty UID removes it.
	Retired *string
	// IfDeleted asks for a fresh check that Node does not exist.
	IfDeleted bool
}

// Key implements Action.
func (a SetTurn) Key() StepKey { return StepKey{Verb: VerbSetTurn, Ref: Ref{Name: a.Node}} }

// RemovePod evicts a pod, or with Force deletes it gracefully, budgets aside.
type RemovePod struct {
	Ref
	UID   string
	Force bool
}

// Key implements Action.
func (a RemovePod) Key() StepKey { return StepKey{Verb: VerbRemovePod, Ref: a.Ref, UID: a.UID} }

// CreatePod makes an evicted pod again.
type CreatePod struct{ SavedPod }

// Key implements Action.
func (a CreatePod) Key() StepKey { return StepKey{Verb: VerbCreatePod, Ref: a.Ref} }

// DryRunCreatePod asks, in a dry run, whether the agent may create the pod again, and whether admission would take it.
type DryRunCreatePod struct{ SavedPod }

// Key implements Action.
func (a DryRunCreatePod) Key() StepKey {
	return StepKey{Verb: VerbDryRunCreatePod, Ref: a.Ref, UID: a.UID}
}

// ReadScale finds what to scale for a pod's owner, and returns it as Result.Workload.
type ReadScale struct{ Workload }

// Key implements Action.
func (a ReadScale) Key() StepKey { return StepKey{Verb: VerbReadScale, Kind: a.Kind, Ref: a.Ref} }

// Scale sets a workload's replicas to To, if they are From.
type Scale struct {
	Workload
	From, To int
}

// Key implements Action.
func (a Scale) Key() StepKey { return StepKey{Verb: VerbScale, Kind: a.Kind, Ref: a.Ref} }

// Confirm reads the cluster afresh, past the watches. If the next Decision still
// awaits the step's Version, Decide is called once more, on what was read.
type Confirm struct{ Scope Scope }

// Key implements Action.
func (Confirm) Key() StepKey { return StepKey{Verb: VerbConfirm} }

// Scope is how much a Confirm step reads. The rest of its Cluster comes from the watches.
type Scope int

// The scopes.
const (
	ScopeGates Scope = iota // what decides whether the node may go
	ScopeAll                // every resource
	ScopeNodes              // the Nodes and the Lease
)

// HostCommand is a configured action or hook, by its key.
type HostCommand string

// The commands.
const (
	RunReboot       HostCommand = "reboot"
	RunShutdown     HostCommand = "shutdown"
	RunOSVersion    HostCommand = "osVersion"
	RunStage        HostCommand = "stageUpdate"
	RunActivate     HostCommand = "activateUpdate"
	RunDeactivate   HostCommand = "deactivateUpdate"
	RunConfirm      HostCommand = "confirmUpdate"
	RunRollback     HostCommand = "rollbackUpdate"
	RunMarkGood     HostCommand = "markGood" // it has no key, and comes with an updater that counts every boot
	RunBeforeDrain  HostCommand = "beforeDrain"
	RunBeforeAction HostCommand = "beforeAction"
	RunAfterBoot    HostCommand = "afterBoot"
	RunAfterBackOut HostCommand = "afterBackOut"
	RunHealthCheck  HostCommand = "healthCheck"
)

// Run runs a command on the host.
type Run struct {
	Command   HostCommand
	Operation ds.Operation
	OSVersion string
	ImagePath string
	// PassesInhibitors is set for a reboot or shutdown that no inhibitor may keep from happening.
	PassesInhibitors bool
}

// Key implements Action.
func (a Run) Key() StepKey { return StepKey{Verb: VerbRun, Ref: Ref{Name: string(a.Command)}} }

// SetGuard arms or lifts the guard against local reboots.
type SetGuard struct{ Armed bool }

// Key implements Action.
func (SetGuard) Key() StepKey { return StepKey{Verb: VerbSetGuard} }

// Attempts is how the last try of each step has gone. The agent keeps it, and
// it is lost with the process.
type Attempts map[StepKey]Attempt

// Start notes that the step is being taken.
func (all Attempts) Start(s Step, now Time) {
	a := all[s.Key()]
	if a.Version != s.Version {
		a.Result = Result{}
	}
	a.Version = s.Version
	a.Running = true
	a.Started = now.Up
	all[s.Key()] = a
}

// End notes how the step has gone.
func (all Attempts) End(s Step, result Result, now Time) {
	a := Attempt{Version: s.Version, Started: all[s.Key()].Started, Ended: now.Up, Result: result}
	if result.Err != "" {
		a.Failures = all[s.Key()].Failures + 1
	}
	all[s.Key()] = a
}

// Forget drops those that have ended, once their operation is over.
func (all Attempts) Forget() {
	maps.DeleteFunc(all, func(_ StepKey, a Attempt) bool { return !a.Running })
}

// Attempt is the last try of a step. The zero value is a step never tried.
type Attempt struct {
	Version        string
	Running        bool
	Started, Ended time.Duration // Time.Up
	Failures       int           // in a row
	Result
}

// Took is how long the try has lasted, or 0 while it runs.
func (a Attempt) Took() time.Duration { return max(0, a.Ended-a.Started) }

// Succeeded reports whether the try has ended well.
func (a Attempt) Succeeded() bool { return a.Ended != 0 && !a.Running && a.Err == "" }

// Failed stays true while a step that has failed is tried again. A conflict is no failure.
func (a Attempt) Failed() bool { return a.Err != "" && !a.Conflict }

// Result is what a step returns.
type Result struct {
	Err          string
	Conflict     bool // the object has changed since the decision
	Refused      bool // 429: a budget or a webhook says not now
	Denied       bool // the API has answered that it will not do this: it is invalid or forbidden
	NotPermitted bool // it is these credentials that may not
	NotFound     bool
	Unreachable  bool // no API server has answered
	Signalled    bool // a command was killed by someone else, as in a shutdown
	Transient    bool // a download or an updater may succeed if it is tried again
	Final        bool // the updater has given the version up, so no other try can succeed
	Output       string
	// Slot comes with the version that RunOSVersion reads, from an updater that can name the slot that has booted.
	Slot       string
	Workload   Workload
	Node       *Node
	Owners     map[Owner]OwnerState
	Successors *Successors
	Neighbours []Neighbour
	Selections []Selection
	// LastLines is the end of what a failed command has printed. It stays on the host, so the plan never gets it.
	LastLines string
}

// ErrWithOutput is Err and LastLines, for someone at the host's own terminal.
func (r Result) ErrWithOutput() string {
	if r.LastLines == "" {
		return r.Err
	}
	return r.Err + ": " + r.LastLines
}
