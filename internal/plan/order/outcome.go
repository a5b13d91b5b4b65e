package order

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Activity is what the node is doing, as far as it bears on Orders.
type Activity struct {
	// Verdict is what the operation waits for.
	Verdict verdict.Verdict
	Phase   ds.Phase
	// Begun is set while the operation has its turn, and PoweringOff once only the power-off is left.
	Begun, PoweringOff bool
	// Trouble is set when the way back to work has stood still for too long.
	Trouble string

	// The rest is what has happened in this decision.
	Booted, Cancelled bool
	Finished          *model.Summary
}

// Settle notes in the record what has come of each run. It needs no cluster, so it misses no boot.
func (o Orders) Settle(a Activity) {
	for i := range o.Record.Orders {
		run := &o.Record.Orders[i]
		if run.Outcome == "" {
			o.noteEndOfRequest(run, a)
		}
		if run.Outcome != "" && run.EndedAt.IsZero() {
			o.followWayBack(run, a)
		}
	}
}

func (o Orders) noteEndOfRequest(run *model.OrderRun, a Activity) {
	recorded, isRecorded := request.Find(o.Record, run.Request.Source)
	failure := request.FailureOf(o.Record, run.Request)
	switch {
	case run.UpdateRound != 0:
		o.noteEndOfUpdate(run)
	case isRecorded:
		run.Answered = run.Answered || recorded.Answered
	case failure != nil:
		o.fail(run, failure.Message)
	case !request.IsSpent(o.Record, run.Request) && !a.Cancelled: // it is deferred
	case a.Booted:
		run.Outcome, run.Message = o.outcomeOfBoot(*run)
	case run.Answered && run.Request.Operation == ds.Drain:
		run.Outcome = model.OrderSucceeded
	default:
		run.Outcome = model.OrderCancelled
	}
}

func (o Orders) noteEndOfUpdate(run *model.OrderRun) {
	u := o.Record.Update
	switch {
	case !carriesOut(u, *run):
		run.Outcome = model.OrderCancelled
		run.Message = "another update has taken its place"
	case u.State == model.UpdateDone:
		run.Outcome = model.OrderSucceeded
	case u.State == model.UpdateFailed && u.Cause == "":
		run.Outcome = model.OrderCancelled
	case u.State == model.UpdateFailed:
		o.fail(run, u.Cause)
	}
}

// outcomeOfBoot goes by the rule that any boot answers every request.
func (o Orders) outcomeOfBoot(run model.OrderRun) (outcome model.OrderState, message string) {
	op := o.Record.Op
	switch {
	case run.Request.Operation == ds.Shutdown && (op == nil || op.Kind != ds.Shutdown || !run.Answered):
		return model.OrderDropped, request.StaleShutdown
	case run.Answered:
		return model.OrderSucceeded, ""
	case run.Request.Operation == ds.Reboot:
		return model.OrderSucceeded, "the node has booted for another reason, which counts as this reboot"
	}
	return model.OrderDropped, "the node has booted before it was drained"
}

// followWayBack makes the outcome final once the operation that has served the run is over.
func (o Orders) followWayBack(run *model.OrderRun, a Activity) {
	isRun := func(r ds.Request) bool { return r.Source == run.Request.Source }
	op := o.Record.Op
	switch {
	case a.Finished != nil && slices.ContainsFunc(a.Finished.Requests, isRun):
		leftOutOfWork := a.Finished.Outcome == model.Interrupted && !o.Record.Interrupted && op != nil
		if a.Finished.Outcome == model.Failed || leftOutOfWork {
			o.fail(run, a.Finished.Message)
		}
	case op != nil && op.Outcome != "" && slices.ContainsFunc(op.Asked, isRun):
		if a.Trouble == "" {
			return
		}
		o.fail(run, a.Trouble)
	}
	run.EndedAt = wholeSeconds(o.Clock.Now().Wall)
}

// fail also halts the nodes that have not begun. A run keeps the cause of its first failure.
func (o Orders) fail(run *model.OrderRun, cause string) {
	if run.Outcome == model.OrderFailed {
		return
	}
	run.Outcome = model.OrderFailed
	run.Message = cause
	halt := model.Halt{Node: o.Cluster.Self.Name, OrderUID: run.UID, Message: cause, At: o.Clock.Now().Wall.UTC()}
	o.Record.Halts = append(o.Record.Halts, halt)
}
