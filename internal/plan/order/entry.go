package order

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// goingDown is the last message before a reboot, so it is written at once.
const goingDown = "it goes down"

// ownEntry leaves an entry as it is once it has ended, whoever has ended it. Only a shutdown may correct itself.
func (o Orders) ownEntry(order model.Order, entry model.OrderEntry, a Activity) model.OrderEntry {
	run := o.runOf(order)
	switch {
	case run != nil && (!entry.State.Ended() || isEarlySuccess(entry, *run)):
		return o.entryOf(order, *run, a)
	case order.Problem != "" && !entry.State.Ended():
		return entry.End(model.OrderFailed, plainText(order.Problem), o.Clock.Now().Wall)
	}
	return entry
}

func (o Orders) entryOf(order model.Order, run model.OrderRun, a Activity) model.OrderEntry {
	entry := model.OrderEntry{Node: o.Cluster.Self.Name, StartedAt: run.StartedAt}
	_, recorded := o.recorded(run)
	u := o.Record.Update
	waitsFor := a.Verdict
	switch deferral := o.deferral(order, run); {
	case !run.EndedAt.IsZero():
		entry.State = run.Outcome
		entry.Message = plainText(run.Message)
		entry.EndedAt = run.EndedAt
		return entry
	case recorded && run.Request.Operation == ds.Shutdown && a.PoweringOff:
		entry.State = model.OrderSucceeded
		entry.Message = "it powers off"
		return entry
	case recorded && run.Answered && run.Request.Operation == ds.Drain && run.Request.Purpose != model.Retirement:
		entry.State = model.OrderDrained
		return entry
	case run.Outcome != "", recorded && run.Begun, carriesOut(u, run) && update.IsActivated(u):
		entry.State = model.OrderRunning
	case !deferral.IsOpen():
		entry.State = model.OrderHalted
		if deferral.Blockers()[0].Reason == ds.ReasonSuspended {
			entry.State = model.OrderSuspended
		}
		waitsFor = deferral
	case carriesOut(u, run) && u.HaltedBy.Node != "":
		entry.State = model.OrderHalted
		waitsFor = Halted(u.HaltedBy, "the update to "+u.Version)
	default:
		entry.State = model.OrderWaiting
	}
	switch {
	case len(waitsFor.Blockers()) > 0:
		entry.Message = plainText(waitsFor.MainBlocker())
	case entry.State == model.OrderRunning && a.Phase == ds.Complete && run.Request.Operation != ds.Drain:
		entry.Message = goingDown
	}
	entry.NeedsPerson = waitsFor.NeedsPerson() && entry.State != model.OrderSuspended
	return entry
}

// AwaitsEarlySuccess reports whether some shutdown has yet to show in its Order that this node powers off.
func (o Orders) AwaitsEarlySuccess() bool {
	return slices.ContainsFunc(o.Cluster.Orders, func(order model.Order) bool {
		run := o.runOf(order)
		return run != nil && run.Request.Operation == ds.Shutdown && run.Outcome == "" && !order.Status.Entry(o.Cluster.Self.Name).State.Ended()
	})
}
