package plan

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/order"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// staysOut reports whether the node has been drained for a maintenance or a retirement that still stands.
func (m *machine) staysOut() bool { return m.requests().Any(request.KeepsOut) }

func (m *machine) isInMaintenance() bool {
	return m.requests().Any(func(r model.Request) bool { return r.Purpose == model.Maintenance && r.Answered })
}

// drainIsOrdinary is false if the drain was skipped, or has only stopped things. That will not do for a node that is to stay out.
func (m *machine) drainIsOrdinary() bool {
	op := m.record.Op
	return !m.isIn(model.Skipping) && !op.StoppedWithSite && !op.BeganWithSite
}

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
	if m.identity != rule.NodeOwn || m.record.LeaseRead {
		return
	}
	m.record.LeaseRead = true
	turn := m.ownTurn()
	if turn.Purpose != model.Maintenance || !turn.OnItsWayOut() || m.isInMaintenance() {
		return
	}
	m.record.Requests = append(m.record.Requests, model.Request{
		Source: leaseSource, Operation: ds.Drain, Purpose: model.Maintenance, Detail: phrase.Clip(turn.Why), At: turn.Since, Answered: true,
	})
	m.fire(maintenanceFound, activity{})
	op := m.record.Op
	op.InMaintenance = true
	op.Cordoned = true
	op.StorageDown = true
}

func (m *machine) adoptTurn(activity) {
	turn := m.ownTurn()
	m.record.Op = &model.Operation{ID: turn.ID, Kind: ds.Drain, StartedAt: turn.Since}
}

// handMaintenanceToOrder lets a maintenance that was found on the Lease end with its NodeOperation, if it has one.
func (m *machine) handMaintenanceToOrder() {
	fromLease := func(r model.Request) bool { return r.Source == leaseSource }
	i := slices.IndexFunc(m.record.Requests, func(r model.Request) bool { return r.List == order.List && r.Purpose == model.Maintenance })
	if i >= 0 && m.requests().Any(fromLease) {
		m.record.Requests[i].Answered = true
		request.Spend(m.record, fromLease)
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
