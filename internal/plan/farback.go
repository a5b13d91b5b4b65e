package plan

import (
	"reflect"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// lastCheck is the last check of all the gates, if it has found nothing in the way but the lack of a free turn.
type lastCheck struct {
	turn.FullCheck
	operationID string
	requests    request.Set
	vmMemory    int64 // on this node
}

func (m *machine) noteFullCheck(report drain.Report) {
	m.memory.lastCheck = lastCheck{}
	hasWork := m.mustRestore() || len(report.OrphanTurns) > 0
	// Only a node that goes on checking can pass over those that it yields to, should they not come.
	if report.Readiness() == drain.NoRoom && !hasWork && !report.YieldsToOthers {
		m.memory.lastCheck = lastCheck{turn.NewFullCheck(m.facts(), report.Turn), m.record.Op.ID, m.requests(), m.vmMemory()}
	}
}

// isFarBack is false once the requests are no longer those that were checked, or a hold on the host has closed.
func (m *machine) isFarBack() bool {
	last := m.memory.lastCheck
	isCurrent := last.operationID == m.record.Op.ID && reflect.DeepEqual(last.requests, m.requests())
	return !m.in.isPreview && m.awaitsOwnTurn() && isCurrent && m.checkHost(m.hostHolds()).IsOpen() && last.IsFarBack(m.gateFacts(agentTimers))
}

// awaitsOwnTurn is false for a node that stays down, since it must notice when the whole site is shutting down.
func (m *machine) awaitsOwnTurn() bool {
	return m.isIn(model.Waiting, model.Queued) && m.identity == rule.NodeOwn && !m.ownTurn().Held() && !m.requests().StaysDown()
}

func (m *machine) isInQueue() bool {
	return m.awaitsOwnTurn() && m.ownTurn().State == model.TurnWaiting && m.ownTurn().ID == m.record.Op.ID
}

// queued waits far back in the queue, and watches no more than an idle agent.
func (m *machine) queued() (activity, trigger) {
	a := m.newActivity(ds.WaitingForTurn)
	if !m.isFarBack() {
		return a, checkDue
	}
	m.timers.Reset(gateTimers) // what they have timed may end and begin again unseen
	a.stopsTimeout = true
	a.turn.state = model.TurnWaiting
	m.memory.lastCheck.FullCheck, a.verdict = m.memory.lastCheck.Wait(m.cluster.Lease)
	return a, stay
}
