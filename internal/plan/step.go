package plan

import (
	"encoding/json"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Step is one thing to do now. Taking it twice does no harm.
type Step struct {
	// Key is the same for every try. At most one step with a key runs at a time.
	Key StepKey
	// Version is the state that the step was decided on, often a resourceVersion.
	// A step that has succeeded is not taken again for the same Version.
	Version string
	Action  Action
}

// StepKey is what a step does, and to which object.
type StepKey struct{ Verb, Object string }

// Action is one of the types below.
type Action interface{ verb() string }

// MarkNode patches this node, if it is still at the step's Version. An empty value removes its key.
type MarkNode struct {
	Unschedulable *bool
	Marks, Labels map[string]string
}

// SetTurn writes one node's entry, if the Lease is still at the step's Version.
type SetTurn struct {
	Node    string
	Turn    *Turn    // nil removes it
	Holders []string // all of them, after this write
	// IfDeleted asks for a fresh check that Node does not exist.
	IfDeleted bool
}

// Migrate creates a migration.
type Migrate struct {
	Ref
	VM       string
	Hostname string // of the preferred target; empty leaves it to the scheduler
}

// DeleteMigration deletes a migration, which aborts it.
type DeleteMigration struct{ Ref }

// SetRunStrategy patches a VirtualMachine, if it is still at the step's Version.
type SetRunStrategy struct {
	Ref
	RunStrategy string
	UsesRunning bool
	Mark        *StopMark // nil removes it
}

// DeleteVM stops a VMI that has no VirtualMachine.
type DeleteVM struct {
	Ref
	UID string
}

// CreateVM makes a deleted VMI again.
type CreateVM struct {
	Ref
	Manifest json.RawMessage
}

// RemovePod evicts a pod, or with Force deletes it gracefully, budgets aside.
type RemovePod struct {
	Ref
	UID   string
	Force bool
}

// ReadScale finds what to scale for a pod's owner, and returns it as Result.Workload.
type ReadScale struct{ Workload }

// Scale sets a workload's replicas to To, if they are From.
type Scale struct {
	Workload
	From, To int
}

// SetReplicas patches a Volume. Wanted 0 and an empty OfflineRebuilding change nothing.
type SetReplicas struct {
	Ref
	Attached          bool
	Wanted            int
	OfflineRebuilding string
	Mark              *CopyMark // nil removes it
}

// RemoveReplica deletes a replica that we added.
type RemoveReplica struct {
	Volume  Ref
	Replica string
}

// Confirm reads the cluster afresh. If the next Decision still has the step's
// Version in Confirm, Decide is called once more, on what was read.
type Confirm struct {
	All bool // read everything, and not only what the gates need
}

// HostCommand is a configured action or hook, by its key.
type HostCommand string

// The commands.
const (
	RunReboot       HostCommand = "reboot"
	RunShutdown     HostCommand = "shutdown"
	RunOSVersion    HostCommand = "osVersion"
	RunStage        HostCommand = "stageUpdate"
	RunActivate     HostCommand = "activateUpdate"
	RunBeforeDrain  HostCommand = "beforeDrain"
	RunBeforeAction HostCommand = "beforeAction"
	RunAfterBoot    HostCommand = "afterBoot"
)

// Run runs a command on the host.
type Run struct {
	Command   HostCommand
	Operation ds.Operation
	OSVersion string
}

// SetGuard arms or lifts the guard against local reboots.
type SetGuard struct{ Armed bool }

func (MarkNode) verb() string        { return "patch the Node" }
func (SetTurn) verb() string         { return "write the turn of" }
func (Migrate) verb() string         { return "migrate" }
func (DeleteMigration) verb() string { return "delete the migration" }
func (SetRunStrategy) verb() string  { return "set the run strategy of" }
func (DeleteVM) verb() string        { return "delete the VMI" }
func (CreateVM) verb() string        { return "create the VMI" }
func (RemovePod) verb() string       { return "evict" }
func (ReadScale) verb() string       { return "read the scale of" }
func (Scale) verb() string           { return "scale" }
func (SetReplicas) verb() string     { return "set the replicas of" }
func (RemoveReplica) verb() string   { return "remove the replica" }
func (Confirm) verb() string         { return "read afresh" }
func (Run) verb() string             { return "run" }
func (SetGuard) verb() string        { return "set the guard of" }
