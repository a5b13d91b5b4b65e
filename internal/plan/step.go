package plan

import (
	"encoding/json"
	"hash/fnv"
	"strconv"
	"time"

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

// Attempt is how the last try of a step has gone.
type Attempt struct {
	Version  string
	Running  bool
	Ended    time.Duration // Time.Up
	Failures int           // in a row
	Result
}

// Result is what a step returns.
type Result struct {
	Err       string
	Conflict  bool // the object has changed since the decision
	Refused   bool // 429: a budget or a webhook says not now
	Signalled bool // a command was killed by someone else, as in a shutdown
	Output    string
	Workload  Workload
}

func (a Attempt) succeeded() bool { return a.Ended != 0 && !a.Running && a.Err == "" }

// failed is also true while a step that has failed is being tried again.
func (a Attempt) failed() bool { return a.Err != "" && !a.Conflict }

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

const (
	// settleTime is how long watches may take to show our own write.
	settleTime = 3 * time.Second
	firstRetry = 250 * time.Millisecond
	lastRetry  = 10 * time.Second
)

func step(action Action, object, version string) Step {
	return Step{Key: StepKey{action.verb(), object}, Version: version, Action: action}
}

func (d *decider) attempt(action Action, object string) Attempt {
	return d.Attempts[StepKey{action.verb(), object}]
}

// try takes a step on the cluster, unless it runs, waits for its effect to
// show, or backs off. It returns the last attempt.
func (d *decider) try(s Step) Attempt {
	a, tried := d.Attempts[s.Key]
	moved := a.Version != s.Version
	switch {
	case a.Running:
		return a
	case !tried:
	case a.failed():
		if !(a.Refused && moved) && !d.passed(a.Ended+backoff(a.Failures, firstRetry, lastRetry)) {
			return a
		}
	case !moved:
		if !d.passed(a.Ended + settleTime) {
			return a
		}
		d.out.Resync = true // a watch has gone silent
	case a.Failures > 2:
		// Many agents contend for the Lease: spread them out.
		if !d.passed(a.Ended + d.jitter(a.Failures)) {
			return a
		}
	}
	d.out.Steps = append(d.out.Steps, s)
	return a
}

// do is try, and reports a failure as a blocker.
func (d *decider) do(s Step) { d.reportFailure(s, d.try(s)) }

// doOnce is do for a step whose effect no watch shows. It reports whether it has succeeded.
func (d *decider) doOnce(s Step) bool {
	a := d.once(s, lastRetry)
	d.reportFailure(s, a)
	return a.succeeded()
}

func (d *decider) reportFailure(s Step, a Attempt) {
	if a.failed() {
		d.wait(about(ds.KindAPI, apiRef()), ds.ReasonWriteFailed, "cannot "+s.Key.Verb+" "+s.Key.Object+": "+a.Err,
			"it is tried again by itself; zedkube doctor checks the permissions")
	}
}

// once takes a step until it has succeeded for its Version, at most every
// retry after a failure. It returns the attempt for that Version.
func (d *decider) once(s Step, retry time.Duration) Attempt {
	a, tried := d.Attempts[s.Key]
	if a.Version != s.Version || !tried {
		if !a.Running {
			d.out.Steps = append(d.out.Steps, s)
		}
		return Attempt{}
	}
	if !a.Running && a.Err != "" && retry > 0 && d.passed(a.Ended+backoff(a.Failures, time.Second, retry)) {
		d.out.Steps = append(d.out.Steps, s)
		return Attempt{Result: a.Result, Running: true}
	}
	return a
}

// writing reports whether a write to the cluster is under way that a fresh read might miss.
func (d *decider) writing() bool {
	matters := func(key StepKey) bool {
		return key.Verb != Run{}.verb() && key.Verb != SetGuard{}.verb() && key.Verb != Confirm{}.verb()
	}
	for key, a := range d.Attempts {
		if a.Running && matters(key) {
			return true
		}
	}
	for _, s := range d.out.Steps {
		if matters(s.Key) {
			return true
		}
	}
	return false
}

func backoff(failures int, first, last time.Duration) time.Duration {
	return min(first<<min(max(failures-1, 0), 20), last)
}

func (d *decider) jitter(failures int) time.Duration {
	return time.Duration(hash(d.self.Name, strconv.Itoa(failures))%uint64(min(failures, 20)*100)) * time.Millisecond
}

func hash(parts ...string) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		_, _ = h.Write(append([]byte(part), 0))
	}
	return h.Sum64()
}
