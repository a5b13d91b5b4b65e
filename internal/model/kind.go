package model

import ds "github.com/zedkube/zedkube/pkg/drainstatus"

// Kind is what a request asks for. Its text is a stored format.
type Kind string

// The kinds. Each has its row in Kinds.
const (
	KindUrgentShutdown Kind = "urgent-shutdown" // a shutdown with a deadline
	KindUpdate         Kind = "update"
	KindReboot         Kind = "reboot"
	KindShutdown       Kind = "shutdown"
	// KindPreparePowerOff is a shutdown that leaves the node drained and on, since its controller could not switch it on again.
	KindPreparePowerOff Kind = "prepare-poweroff"
	KindRetirement      Kind = "retirement"  // the node leaves for good, and without its replicas
	KindMaintenance     Kind = "maintenance" // the node stays out until it is given back
	KindRollout         Kind = "rollout"

	// After these drains the requester acts, or nobody does.
	KindDrain            Kind = "drain"
	KindDrainForUpdate   Kind = "drain-for-update"
	KindDrainForReboot   Kind = "drain-for-reboot"
	KindDrainForShutdown Kind = "drain-for-shutdown"

	// These act on other requests, and end at once.
	KindCancel   Kind = "cancel"          // all that can be called back, but a maintenance that has drained the node
	KindWithdraw Kind = "withdraw"        // the request of the same source
	KindGiveBack Kind = "end-maintenance" // puts a node in maintenance back to work
	KindRetry    Kind = "retry"           // what has failed or stalled
)

// Traits are all that the rules know about a Kind.
type Traits struct {
	Kind Kind
	// Operation is what the status calls it. It is empty for a kind that needs no drain.
	Operation ds.Operation
	// Then is what becomes of the host after the drain, whoever does that. It is empty if the host stays up.
	Then ds.Operation
	// Action is the agent's own command for that. It must end in a boot or a power-off, since nothing else ends the wait for it.
	Action HostCommand
	// KeepsOut is set if the node stays drained through any number of boots.
	KeepsOut bool
	// Retires is set if the node never comes back to work.
	Retires bool
	// HasDeadline is set if the request takes a Deadline, and waits for nothing beyond it.
	HasDeadline bool
	// IsAudited is set for a command that the history of the operation lists.
	IsAudited bool
	// CallsBack is set for a command that must be repeated on a record which has missed it, or an ended request would go on.
	CallsBack bool
	// ByAnnotation is set if the Node's RequestAnnotation may ask for it.
	ByAnnotation bool
	// SourceSuffix keeps an operator's request from being replaced by a plain one, since a source has one request at most.
	SourceSuffix string
}

// Restarts reports whether the host will be rebooted.
func (t Traits) Restarts() bool { return t.Then == ds.Reboot || t.Then == ds.Update }

// PowersOff reports whether the agent itself switches the host off.
func (t Traits) PowersOff() bool { return t.Then == ds.Shutdown && t.Action != "" }

// KeepsPower reports whether it is a shutdown that leaves the host on.
func (t Traits) KeepsPower() bool { return t.Operation == ds.Shutdown && t.Action == "" }

// IsMaintenance reports whether the node stays out until it is given back.
func (t Traits) IsMaintenance() bool { return t.KeepsOut && !t.Retires }

// IsTemporaryDrain reports whether a drained node is all that is asked for, and only for a time.
func (t Traits) IsTemporaryDrain() bool { return t.Operation == ds.Drain && !t.Retires }

// MayGoWithoutAPI reports whether --without-api applies.
func (t Traits) MayGoWithoutAPI() bool { return t.Operation == ds.Reboot || t.Operation == ds.Shutdown }

// Kinds is the table of all kinds. Of the requests that share a drain, the one that stands highest here leads it.
// It is an array because each decision looks at it many times, and a slice would be allocated each time.
func Kinds() [16]Traits {
	return [...]Traits{
		{Kind: KindUrgentShutdown, Operation: ds.Shutdown, Then: ds.Shutdown, Action: RunShutdown, HasDeadline: true, SourceSuffix: "/deadline"},
		{Kind: KindUpdate, Operation: ds.Update, Then: ds.Update, Action: RunReboot, SourceSuffix: "/update"},
		{Kind: KindReboot, Operation: ds.Reboot, Then: ds.Reboot, Action: RunReboot, ByAnnotation: true},
		{Kind: KindDrainForUpdate, Operation: ds.Drain, Then: ds.Update},
		{Kind: KindDrainForReboot, Operation: ds.Drain, Then: ds.Reboot},
		{Kind: KindShutdown, Operation: ds.Shutdown, Then: ds.Shutdown, Action: RunShutdown, ByAnnotation: true},
		{Kind: KindPreparePowerOff, Operation: ds.Shutdown, Then: ds.Shutdown},
		{Kind: KindDrainForShutdown, Operation: ds.Drain, Then: ds.Shutdown},
		{Kind: KindRetirement, Operation: ds.Drain, KeepsOut: true, Retires: true, SourceSuffix: "/retirement"},
		{Kind: KindMaintenance, Operation: ds.Drain, KeepsOut: true, ByAnnotation: true, SourceSuffix: "/maintenance"},
		{Kind: KindDrain, Operation: ds.Drain, ByAnnotation: true},
		{Kind: KindRollout, Operation: ds.Rollout, ByAnnotation: true, SourceSuffix: "/rollout"},
		{Kind: KindGiveBack, IsAudited: true, CallsBack: true, ByAnnotation: true},
		{Kind: KindRetry, IsAudited: true, ByAnnotation: true},
		{Kind: KindCancel, IsAudited: true, CallsBack: true, ByAnnotation: true},
		{Kind: KindWithdraw},
	}
}

// Traits returns the kind's row, or the zero value if it has none.
func (k Kind) Traits() Traits {
	for _, row := range Kinds() {
		if row.Kind == k {
			return row
		}
	}
	return Traits{}
}

// TakesHostDown reports whether the command is the Action of some kind.
func (c HostCommand) TakesHostDown() bool {
	for _, row := range Kinds() {
		if c != "" && row.Action == c {
			return true
		}
	}
	return false
}

// Name is what messages and commands call the kind.
func (k Kind) Name() string {
	if traits := k.Traits(); traits.Operation != "" && !traits.KeepsOut {
		return string(traits.Operation)
	}
	return string(k)
}
