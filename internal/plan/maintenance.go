package plan

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// staysOut reports whether the node has been drained for a maintenance or a retirement that still stands.
func (m *machine) staysOut() bool { return m.requests().Any(request.KeepsOut) }

func (m *machine) isInMaintenance() bool {
	return m.requests().Any(func(r model.Request) bool { return r.Kind == model.KindMaintenance && request.Answered(r) })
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
