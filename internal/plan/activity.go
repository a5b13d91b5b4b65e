package plan

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// activity is what the agent does and says while it stays in a state. Each handler
// builds its own, and only that of the state in which the machine comes to rest is carried out.
type activity struct {
	phase   ds.Phase
	verdict rule.Verdict
	queue   *rule.Queue
	work    workload.Work

	cordon cordonChange
	turn   turnChange
	// keepPodsOff asks for the taint on the way back. Unlike a cordon, it lets Longhorn's instance manager start.
	keepPodsOff bool

	// stopsTimeout stops the clock of drain.timeout.
	stopsTimeout bool
	// aboutToPause is set while a gate has closed in mid-drain. The drain's own waits are not looked at then.
	aboutToPause bool
	// poweringOff is set once a shutdown waits only for its last steps.
	poweringOff bool
	// trouble says what a way back has been stuck on for so long that it counts as a failure.
	trouble string
	// leftovers warn of what the way back has to leave as it is.
	leftovers []ds.Blocker
	// atWork is set on the way back, once the node is uncordoned and its workloads run.
	atWork bool
	// stalled is set on the way back, once that has stopped making progress.
	stalled bool
}

type cordonChange int

const (
	leaveCordon cordonChange = iota
	setCordon
	setTaint // in place of a cordon that is refused
	liftCordon
)

// turnChange is what this node's entry in the Lease should be. The zero value leaves it as it is.
type turnChange struct {
	state    model.TurnState
	remove   bool
	shutdown bool // the node would join a shutdown of the site
	halted   []string
}

func (m *machine) newActivity(phase ds.Phase) activity {
	return activity{phase: phase, verdict: rule.Open(), queue: m.newQueue()}
}
