package order

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Activity is what the node is doing, as far as it bears on Orders.
type Activity struct {
	// Verdict is what the operation waits for.
	Verdict rule.Verdict
	// Unstaged is what keeps a plan's version from being staged until someone acts.
	Unstaged rule.Verdict
	// PoweringOff is set once only the power-off is left.
	PoweringOff bool
	// AtWork is set while the node is up, and no operation has it out or on its way back.
	AtWork bool
	// Operation is the current one, or the zero value.
	Operation model.Operation
	// Lost says what has stopped working of that baseline. The whole cluster must be watched for that.
	Lost func(model.Baseline) rule.Verdict
	// LossTimeout is how long that may last.
	LossTimeout time.Duration
}

// ownEntry follows from the ledger, so an entry that has been lost or set back is put right.
func (o Orders) ownEntry(order model.Order, written model.OrderEntry, a Activity) model.OrderEntry {
	r := o.requestOf(order)
	switch {
	case r == nil && written.State.Ended():
		return written
	case r == nil && order.Problem != "":
		return written.End(model.OrderFailed, plainText(order.Problem), o.Clock.Now().Wall)
	case r == nil:
		return written.End(model.OrderDropped, "its spec does not select this node", o.Clock.Now().Wall)
	case r.State == model.RequestReturning && written.State == model.OrderState(r.Outcome.Code):
		return written
	}
	return entryOf(written.Node, *r, a)
}

func entryOf(node string, r model.Request, a Activity) model.OrderEntry {
	entry := model.OrderEntry{Node: node, StartedAt: r.At.UTC().Truncate(time.Second)}
	if r.State == model.RequestEnded {
		entry = entry.End(model.OrderState(r.Outcome.Code), plainText(r.Outcome.Message), r.Outcome.At)
		entry.Reason = r.Outcome.Reason
		return entry
	}
	state, waitsFor := stateOf(r, a)
	entry.State = state
	if waitsFor.NeedsPerson() { // any other wait changes too often, and the Node's report has it
		entry.NeedsPerson = state != model.OrderSuspended
		entry.Reason = waitsFor.Blockers()[0].Reason
		entry.Message = plainText(waitsFor.MainBlocker())
	}
	return entry
}

// stateOf says where a request stands that has not ended, and what it waits for.
func stateOf(r model.Request, a Activity) (model.OrderState, rule.Verdict) {
	operation := r.Kind.Traits().Operation
	switch {
	case r.HeldBy != nil && r.HeldBy.IsHalt():
		return model.OrderHalted, request.HoldOn(r)
	case r.HeldBy != nil && r.HeldBy.Until == model.UntilResumed:
		return model.OrderSuspended, request.HoldOn(r)
	case request.FromPlan(r) && a.Unstaged.NeedsPerson():
		return model.OrderHalted, a.Unstaged
	case r.AsksForDrain() && operation == ds.Shutdown && a.PoweringOff:
		return model.OrderSucceeded, rule.Open()
	case request.Answered(r) && r.Kind.Traits().IsTemporaryDrain():
		return model.OrderDrained, rule.Open()
	case r.State == model.RequestWaiting && a.Verdict.NeedsPerson() && a.Verdict.Blockers()[0].Reason == ds.ReasonHalted:
		return model.OrderHalted, a.Verdict
	case r.State == model.RequestPending, r.State == model.RequestWaiting:
		return model.OrderWaiting, a.Verdict
	}
	return model.OrderRunning, a.Verdict
}

// AwaitsEarlySuccess reports whether some shutdown has yet to show in its Order that this node powers off.
func (o Orders) AwaitsEarlySuccess() bool {
	return slices.ContainsFunc(o.Cluster.Orders, func(order model.Order) bool {
		r := o.requestOf(order)
		return r != nil && r.AsksForDrain() && r.Kind.Traits().Operation == ds.Shutdown && o.entry(order).State != model.OrderSucceeded
	})
}
