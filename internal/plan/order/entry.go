package order

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// goingDown is the last message before a reboot, so it is written at once.
const goingDown = "it goes down"

// ownEntry leaves an entry as it is once it has ended, whoever has ended it. Only a shutdown may correct itself, and only a retry opens one again.
func (o Orders) ownEntry(order model.Order, entry model.OrderEntry, a Activity) model.OrderEntry {
	run := o.runOf(order)
	switch {
	case run != nil && (!o.entry(order).State.Ended() || isEarlySuccess(entry, *run) && run.Outcome != model.OrderSucceeded):
		return o.entryOf(order, *run, a)
	case order.Problem != "" && !entry.State.Ended():
		return entry.End(model.OrderFailed, plainText(order.Problem), o.Clock.Now().Wall)
	}
	return entry
}

func (o Orders) entryOf(order model.Order, run model.OrderRun, a Activity) model.OrderEntry {
	entry := model.OrderEntry{Node: o.Cluster.Self.Name, StartedAt: run.StartedAt}
	if !run.EndedAt.IsZero() {
		return entry.End(run.Outcome, plainText(run.Message), run.EndedAt)
	}
	state, waitsFor := o.stateOf(order, run, a)
	entry.State = state
	entry.NeedsPerson = waitsFor.NeedsPerson() && state != model.OrderSuspended
	switch {
	case len(waitsFor.Blockers()) > 0 && waitsFor.Blockers()[0].Reason == ds.ReasonReading: // it would hide the real reason for some seconds
	case len(waitsFor.Blockers()) > 0:
		entry.Message = plainText(waitsFor.MainBlocker())
	case state == model.OrderSucceeded:
		entry.Message = "it powers off"
	case state == model.OrderRunning && a.Phase == ds.Complete && run.Request.Operation != ds.Drain:
		entry.Message = goingDown
	}
	return entry
}

// stateOf says where a run stands that has not ended, and what it waits for.
func (o Orders) stateOf(order model.Order, run model.OrderRun, a Activity) (model.OrderState, rule.Verdict) {
	_, recorded := o.recorded(run)
	u := o.Record.Update
	staysDrained := run.Answered && run.Request.Operation == ds.Drain && run.Request.Purpose != model.Retirement
	isOnItsWayBack := run.Outcome != "" || carriesOut(u, run) && update.IsActivated(u)
	deferral := o.deferral(order, run)
	switch {
	case recorded && run.Request.Operation == ds.Shutdown && a.PoweringOff:
		return model.OrderSucceeded, rule.Open()
	case recorded && staysDrained:
		return model.OrderDrained, rule.Open()
	case recorded && run.Begun, isOnItsWayBack:
		return model.OrderRunning, a.Verdict
	case !deferral.IsOpen() && order.Suspend:
		return model.OrderSuspended, deferral
	case !deferral.IsOpen():
		return model.OrderHalted, deferral
	case carriesOut(u, run) && u.HaltedBy.Node != "":
		return model.OrderHalted, Halted(u.HaltedBy, "the update to "+u.Version)
	}
	return model.OrderWaiting, a.Verdict
}

// AwaitsEarlySuccess reports whether some shutdown has yet to show in its Order that this node powers off.
func (o Orders) AwaitsEarlySuccess() bool {
	return slices.ContainsFunc(o.Cluster.Orders, func(order model.Order) bool {
		run := o.runOf(order)
		return run != nil && run.Request.Operation == ds.Shutdown && run.Outcome == "" && !o.entry(order).State.Ended()
	})
}
