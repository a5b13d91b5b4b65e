package plan

import (
	"reflect"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// A node that is far back in the queue watches no more than an idle one, so that a large
// site's load does not grow with the square of its nodes. It decides nothing meanwhile:
// every gate is checked again, on the whole cluster, before it takes a turn.

const (
	// recheckAfter bounds how long such a node misses what the Lease does not show, such as a holder's Node being deleted.
	recheckAfter = 10 * time.Minute
	// stalledRollAfter is how long nobody may hold a turn before it looks for the cause. The front of the queue passes over a dead agent sooner.
	stalledRollAfter = 2 * time.Minute
)

// fullCheck is the last check of all the gates, if it has found nothing in the way but the lack of a free turn.
type fullCheck struct {
	operationID string
	requests    []model.Request
	uptime      time.Duration
	nodes       int   // in the site
	vmMemory    int64 // on this node
}

func (m *machine) noteFullCheck(report gate.Report) {
	m.memory.fullCheck = fullCheck{}
	hasWork := m.mustRestore() || len(report.Work.OrphanTurns) > 0
	// Only a node that goes on checking can pass over those that leave a free turn untaken.
	if report.Readiness() == gate.NoRoom && !hasWork && !report.LeavesTurnFree {
		m.memory.fullCheck = fullCheck{
			operationID: m.record.Op.ID, requests: slices.Clone(m.record.Requests), uptime: m.now.Up,
			nodes: len(m.nodes), vmMemory: m.vmMemory(),
		}
	}
}

type nobodyHasTurn struct{ timer.Key }

// isFarBack reports whether the Lease alone shows that the node has long to wait, and has the agent woken when that may end.
// The state Waiting asks after a full check, which ends the watches, and the machine asks in place of that state from then on.
func (m *machine) isFarBack() bool {
	// Its own entry need not be written yet. That takes many tries when a whole site joins the queue at once.
	if !m.awaitsOwnTurn() || !m.fullCheckIsCurrent() {
		return false
	}
	var waiting []model.Turn
	someoneHasTurn := false
	for name, turn := range m.cluster.Lease.Turns {
		someoneHasTurn = someoneHasTurn || turn.Held()
		if turn.State == model.TurnWaiting && name != m.self().Name {
			waiting = append(waiting, turn)
		}
	}
	// Those ahead may be dead, or unable to go where this node could.
	if !someoneHasTurn && m.clock(agentTimers).Lasted(nobodyHasTurn{}, stalledRollAfter) {
		return false
	}
	// The nodes of the next two rounds of turns, and two to spare, stay ready to go.
	front := 2*gate.MaxUnavailable(m.in.Config, m.memory.fullCheck.nodes) + 2
	return len(gate.WaitingAhead(m.place(), waiting)) >= front
}

// awaitsOwnTurn is false for a node that stays down, since it must notice when the whole site is shutting down.
func (m *machine) awaitsOwnTurn() bool {
	return m.isIn(model.Waiting) && m.identity == gate.NodeOwn && !m.ownTurn().Held() && !m.requests().StaysDown()
}

func (m *machine) isInQueue() bool {
	return m.awaitsOwnTurn() && m.ownTurn().State == model.TurnWaiting && m.ownTurn().ID == m.record.Op.ID
}

func (m *machine) fullCheckIsCurrent() bool {
	last := m.memory.fullCheck
	if last.operationID != m.record.Op.ID || !reflect.DeepEqual(last.requests, m.record.Requests) {
		return false
	}
	return m.checkHost(m.hostHolds()).IsOpen() && !m.clock(agentTimers).Passed(last.uptime+recheckAfter)
}

// waitFarBack says the same whoever has the turn, since each new message would be a write that every agent receives.
func (m *machine) waitFarBack() (activity, trigger) {
	m.timers.Reset(gateTimers) // what they have timed may end and begin again unseen
	a := m.newActivity(ds.WaitingForTurn)
	a.farBack = true
	a.stopsTimeout = true
	a.turn.state = model.TurnWaiting
	a.verdict.Wait(verdict.About(ds.KindLease, m.cluster.Lease.Ref), ds.ReasonQueued, "this node is far back in the queue for a turn",
		"wait; zedkube status --all shows the queue")
	return a, stay
}
