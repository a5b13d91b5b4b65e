package plan

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/order"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/request"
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
	m.forgetAction(activity{})
	op.Stall = model.Stall{}
	op.StorageDown = true
	resetTimeout(op)
}

// leaseSource is the source of a maintenance of which only the Lease still knew.
const leaseSource = "lease"

// resumeMaintenance takes a maintenance up again after a lost record, which must
// not put a node back to work that someone is working on.
func (m *machine) resumeMaintenance() {
	if turn := m.ownTurn(); m.identity == gate.NodeOwn && turn.Purpose == model.Maintenance && turn.OnItsWayOut() {
		m.fire(maintenanceFound, activity{})
	}
	// Its NodeOperation, if it has one, takes it over, so that deleting that still ends it.
	if m.requests().Any(func(r model.Request) bool { return r.List == order.List && request.KeepsOut(r) }) {
		request.Spend(m.record, func(r model.Request) bool { return r.Source == leaseSource })
	}
}

func (m *machine) adoptMaintenance(activity) {
	turn := m.ownTurn()
	m.record.Requests = append(m.record.Requests, model.Request{
		Source: leaseSource, Operation: ds.Drain, Purpose: model.Maintenance, Detail: phrase.Clip(turn.Why), At: turn.Since, Answered: true,
	})
	m.record.Op = &model.Operation{
		ID: turn.ID, Kind: ds.Drain, StartedAt: turn.Since, Purpose: model.Maintenance, Cordoned: true,
		Changes: model.Changes{StorageDown: true},
	}
}

// failOperation ends the requests that a failed command was for. A maintenance goes on.
func (m *machine) failOperation(message string) trigger {
	m.failRequests(func(r model.Request) bool { return !request.KeepsOut(r) }, ds.ReasonActionFailed, message)
	if m.staysOut() {
		return failedWhileOut
	}
	return failed
}

func (m *machine) forgetAction(activity) {
	op := m.record.Op
	op.ActionUptime = 0
	op.Skipped = ""
	op.RebootStarted = false
}
