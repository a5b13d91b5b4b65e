package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/timer"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// staysOut reports whether the node has been drained for a maintenance or a retirement that still stands.
func (m *machine) staysOut() bool { return m.requests().Any(request.KeepsOut) }

// stayOutAfterBoot carries the operation over into the new boot, whose uptimes start again.
func (m *machine) stayOutAfterBoot(activity) {
	op := m.record.Op
	m.noteBoot()
	op.Times.Up = m.now.Up
	op.Times.Since = m.now.Wall.UTC()
	op.ActionUptime = 0
	op.Stall = model.Stall{}
	op.StorageDown = true
	resetTimeout(op)
}

// resumeMaintenance takes a maintenance up again of which only the Lease still knows.
// Without it, a lost record would put a node back to work that someone is working on.
func (m *machine) resumeMaintenance() {
	if turn := m.ownTurn(); m.isIn(model.Idle) && m.identity == gate.NodeOwn && turn.Purpose == model.Maintenance && turn.OnItsWayOut() {
		m.intake.Submit(model.Command{Request: model.Request{Source: "lease", Operation: ds.Drain, Purpose: turn.Purpose, Detail: turn.Why}})
	}
}

// retireAfter lets the requester see Complete, before the operation ends.
const retireAfter = time.Second

type retirementShown struct{ timer.Key }

func (m *machine) retirementIsDone() bool {
	return m.requests().Purpose() == model.Retirement && m.record.Op.Kind == ds.Drain && m.clock(stateTimers).Lasted(retirementShown{}, retireAfter)
}

// endAsRetired keeps the cordon and Longhorn's eviction for good. The way back only removes the agent's marks.
func (m *machine) endAsRetired(activity) {
	op := m.record.Op
	op.Purpose = model.Retirement
	op.StorageEvicted = false
	op.Disrupted = nil
	request.Spend(m.record, func(r model.Request) bool { return r.Purpose != "" })
	m.setOutcome(model.Succeeded, "the node stays cordoned, and can be deleted")
}

// hasRetired reports whether the way back is that of a retirement which has succeeded.
func (m *machine) hasRetired() bool {
	return m.record.Op != nil && m.record.Op.Purpose == model.Retirement
}
