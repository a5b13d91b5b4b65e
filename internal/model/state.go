package model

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

// OperationStates lists every state but Idle.
func OperationStates() []State {
	return []State{
		Waiting, Queued, Draining, Preparing, Confirming, Drained, InMaintenance, Reconfirming,
		Leaving, Skipping, Hurrying, Acting, Acted, Pausing, BackingOut, Recovering,
	}
}
