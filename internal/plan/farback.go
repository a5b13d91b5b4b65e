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

// lookAgainAfter bounds how long such a node misses what the Lease does not show, such as a holder's Node being deleted.
const lookAgainAfter = 10 * time.Minute

// look is the last decision that has seen the whole cluster, if all that it found in the way was the turn.
type look struct {
	operationID string
	requests    []model.Request
	uptime      time.Duration
	nodes       int // in the site
}

func (m *machine) noteLook(report gate.Report) {
	m.memory.look = look{}
	hasWork := m.mustRestore() || len(report.Work.OrphanTurns) > 0
	if report.Readiness() == gate.NoRoom && !hasWork {
		m.memory.look = look{operationID: m.record.Op.ID, requests: slices.Clone(m.record.Requests), uptime: m.now.Up, nodes: len(m.nodes)}
	}
}

type turnUnused struct{ timer.Key }

// isFarBack reports whether the Lease alone shows that the node has long to wait.
func (m *machine) isFarBack() bool {
	if !m.isInQueue() || !m.lookStillHolds() {
		return false
	}
	var waiting []model.Turn
	holders := 0
	for name, turn := range m.cluster.Lease.Turns {
		switch {
		case turn.Held():
			holders++
		case turn.State == model.TurnWaiting && name != m.self().Name:
			waiting = append(waiting, turn)
		}
	}
	limit := gate.MaxUnavailable(m.in.Config, m.memory.look.nodes)
	// Those ahead may be dead, or unable to go where this node could.
	if holders < limit && m.clock(agentTimers).Lasted(turnUnused{}, gate.QueueTimeout) {
		return false
	}
	// The nodes of the next two rounds of turns, and two to spare, stay ready to go.
	return len(gate.WaitingAhead(m.ownTurn(), waiting)) >= 2*limit+2
}

// isInQueue is false for a node that stays down, since it must notice when the whole site is shutting down.
func (m *machine) isInQueue() bool {
	if !m.isIn(model.Waiting) || m.identity != gate.NodeOwn || !m.cluster.SelfSynced {
		return false
	}
	return m.ownTurn().State == model.TurnWaiting && m.ownTurn().ID == m.record.Op.ID && !m.requests().StaysDown()
}

func (m *machine) lookStillHolds() bool {
	last := m.memory.look
	if last.operationID != m.record.Op.ID || !reflect.DeepEqual(last.requests, m.record.Requests) {
		return false
	}
	return m.checkHost(m.hostHolds()).IsOpen() && !m.clock(agentTimers).Passed(last.uptime+lookAgainAfter)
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
