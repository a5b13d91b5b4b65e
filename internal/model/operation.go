package model

import (
	"slices"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Operation is the one drain that all current requests share. It is part of the Record.
type Operation struct {
	ID        string       `json:"id"`
	Kind      ds.Operation `json:"kind"`
	State     State        `json:"state,omitempty"`
	StartedAt time.Time    `json:"startedAt"`
	Asked     []ds.Request `json:"asked,omitempty"` // every request that it has served

	// TimeoutUsed is how much of drain.timeout was gone at the uptime TimeoutRunsSince, which is 0 while the clock stands.
	TimeoutUsed      time.Duration `json:"used,omitempty"`
	TimeoutRunsSince time.Duration `json:"clockFrom,omitempty"`

	Stall Stall `json:"stall,omitzero"`
	Audit Audit `json:"audit,omitzero"`

	Cordoned        bool `json:"cordoned,omitempty"`
	StoppedWithSite bool `json:"site,omitempty"` // the node has stopped together with the whole site
	// BeganWithSite is set once it has begun to stop with the whole site. The power may fail before that is done.
	BeganWithSite bool `json:"beganWithSite,omitempty"`
	// RebootStarted is set if a deadline has come after the reboot command. The host may still reboot.
	RebootStarted bool `json:"rebootStarted,omitempty"`
	// InMaintenance is set once a maintenance has drained the node.
	InMaintenance bool `json:"inMaintenance,omitempty"`
	// Inherited is set when it has taken over the Changes that an earlier operation could not undo.
	Inherited bool `json:"unfinished,omitempty"`
	Changes
	// MovingVolumes names the volumes whose pods it evicts, and which a peer should own before the node goes.
	MovingVolumes []string `json:"movingVolumes,omitempty"`
	// JobsAwaited has, by UID, the uptime at which each marked job was first seen under the cordon. It is replaced, and never changed.
	JobsAwaited map[string]time.Duration `json:"jobsAwaited,omitempty"`

	// Runs has, by boot ID, a hash of each container run that has been seen on the node. It is replaced, and never changed.
	Runs map[string][]uint32 `json:"runs,omitempty"`

	Hooks        []HostCommand `json:"hooks,omitempty"`   // those that have succeeded
	Skipped      string        `json:"skipped,omitempty"` // why it goes ahead undrained
	Action       HostCommand   `json:"action,omitempty"`  // the one that was last started
	ActionUptime time.Duration `json:"actedUp,omitempty"` // the uptime at which that was

	Booted        bool      `json:"booted,omitempty"`
	VirtWasDown   bool      `json:"virtWasDown,omitempty"`  // KubeVirt was not ready here even before the drain
	VirtHeartbeat time.Time `json:"virtHeartbeat,omitzero"` // the last one before the boot

	// Outcome is set in BackingOut and Recovering.
	Outcome Outcome `json:"outcome,omitempty"`
	// Reason is set if a hold has withdrawn its requests.
	Reason  ds.Reason `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`

	Times PhaseTimes `json:"times,omitzero"`
}

// HookDue reports whether the hook is configured, and has not yet succeeded in this operation.
func (op Operation) HookDue(hook HostCommand, config Config) bool {
	return config.Commands[hook] && !slices.Contains(op.Hooks, hook)
}

// WentDownWithSite reports whether the node has booted after its peers lost their power too.
func (op Operation) WentDownWithSite() bool { return op.Booted && op.StopsWithSite() }

// StopsWithSite reports whether the node has stopped with the whole site, or has begun to.
func (op Operation) StopsWithSite() bool { return op.StoppedWithSite || op.BeganWithSite }

// HookRetry is the longest wait between two tries of a hook.
const HookRetry = time.Minute

// Clone returns a copy that can be changed without changing op.
func (op Operation) Clone() Operation {
	op.Asked = slices.Clone(op.Asked)
	op.Changes = cloneChanges(op.Changes)
	op.MovingVolumes = slices.Clone(op.MovingVolumes)
	op.Audit = op.Audit.clone()
	op.Hooks = slices.Clone(op.Hooks)
	op.Times.Past = slices.Clone(op.Times.Past)
	return op
}

// Stall is the last time that the drain has stepped aside for want of progress.
type Stall struct {
	Count   int        `json:"count"` // of such times in this operation
	Blocker ds.Blocker `json:"blocker"`
	// The next try, by both clocks. RetryAt is also its place in the queue.
	RetryUptime time.Duration `json:"retryUptime"`
	RetryAt     time.Time     `json:"retryAt"`
	// Obstacle is how the gates saw the blocker's object then. Cures counts the tries that a change in it has brought forward.
	Obstacle Obstacle `json:"obstacle,omitzero"`
	Cures    int      `json:"cures,omitempty"`
}

// Obstacle is what can be seen of an object without a drain. The zero value says that it is not in the way.
type Obstacle struct {
	Blocks bool `json:"blocks,omitempty"`
	Fate   Fate `json:"fate,omitempty"`
	// Targets is a hash of the nodes that it could migrate to.
	Targets uint64 `json:"targets,omitempty"`
}

// PhaseTimes says where the time went. A change in it alone is not worth a disk write.
type PhaseTimes struct {
	Phase ds.Phase      `json:"phase,omitempty"`
	Since time.Time     `json:"since,omitzero"`
	Up    time.Duration `json:"up,omitempty"`
	Past  []ds.Timing   `json:"past,omitempty"`
}

// State is where the agent's state machine stands. The table of transitions is in package plan.
type State string

// The states.
const (
	// Idle has no operation.
	Idle State = "Idle"
	// Waiting has disturbed nothing. It waits for the gates, and then for the turn.
	Waiting State = "Waiting"
	// Queued is so far back in the queue that it does not watch the cluster.
	Queued State = "Queued"
	// Draining cordons the node, and moves or stops what runs on it.
	Draining State = "Draining"
	// Preparing runs what must follow the drain: a hook, a driver's restart, an update's activation.
	Preparing State = "Preparing"
	// Confirming lifts the guard, and checks every gate on a fresh read.
	Confirming State = "Confirming"
	// Drained says Complete. A requester acts, or nobody does.
	Drained State = "Drained"
	// InMaintenance is Drained for a node that stays so until it is given back.
	InMaintenance State = "InMaintenance"
	// Reconfirming is Confirming after Complete has been said. Someone may be
	// acting on that, so the guard stays lifted even while the API cannot be read.
	Reconfirming State = "Reconfirming"
	// Leaving has stopped with the whole site. Only the order of power-off remains.
	Leaving State = "Leaving"
	// Skipping goes ahead undrained, because the API cannot be read and someone has allowed that.
	Skipping State = "Skipping"
	// Hurrying stops everything for a shutdown with a deadline, and waits for nothing beyond that.
	Hurrying State = "Hurrying"
	// Acting has started the reboot or shutdown command, or is about to.
	Acting State = "Acting"
	// Acted has seen that command succeed, and waits for the power to go.
	Acted State = "Acted"
	// Pausing puts the node back to work, and will then wait again.
	Pausing State = "Pausing"
	// BackingOut puts the node back to work after a withdrawal or a failure.
	BackingOut State = "BackingOut"
	// Recovering puts the node back to work after a boot or a rollout.
	Recovering State = "Recovering"
)

// IsReturning reports whether the state puts the node back to work.
func (s State) IsReturning() bool { return s == Pausing || s == BackingOut || s == Recovering }

// OperationStates lists every state but Idle.
func OperationStates() []State {
	return []State{
		Waiting, Queued, Draining, Preparing, Confirming, Drained, InMaintenance, Reconfirming,
		Leaving, Skipping, Hurrying, Acting, Acted, Pausing, BackingOut, Recovering,
	}
}

// Outcome is how an operation ended.
type Outcome string

// The outcomes.
const (
	Succeeded   Outcome = "Succeeded"
	Withdrawn   Outcome = "Withdrawn" // cancelled, or no longer asked for
	Failed      Outcome = "Failed"
	Interrupted Outcome = "Interrupted" // by a boot that nobody asked for, a lost record or a takeover
)
