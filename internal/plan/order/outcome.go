package order

import (
	"cmp"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Activity is what the node is doing, as far as it bears on Orders.
type Activity struct {
	// Verdict is what the operation waits for.
	Verdict rule.Verdict
	Phase   ds.Phase
	// HasTurn is set while the node is on its way out, and PoweringOff once only the power-off is left.
	HasTurn, PoweringOff bool
	// FarBack is set while the node is so far back in the queue that it watches no peers.
	FarBack bool
	// Hurrying is set while some shutdown has a deadline, for which all other requests are set aside.
	Hurrying bool
	// Unwell is set while the afterBoot hook fails.
	Unwell bool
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

// hasBegun stays true through a gate that closes in mid-drain, but a node
// that holds its turn for something else has not begun while a gate is closed.
func (a Activity) hasBegun(run model.OrderRun) bool {
	waits := a.Phase == ds.Blocked || a.Phase == ds.WaitingForTurn || a.Phase == ds.Checking
	drainsForIt := !a.Hurrying || request.HasDeadline(run.Request)
	return a.HasTurn && (run.Begun || drainsForIt && !waits)
}

func (o Orders) noteEndOfRequest(run *model.OrderRun, a Activity) {
	recorded, isRecorded := o.recorded(*run)
	if isRecorded {
		run.Begun = a.hasBegun(*run)
		run.Answered = run.Answered || recorded.Answered
		run.PoweredOff = recorded.Answered && a.PoweringOff
	}
	failure := request.FailureOf(o.Record, run.Request)
	isSpent := request.IsSpent(o.Record, run.Request)
	switch {
	case run.UpdateRound != 0:
		o.noteEndOfUpdate(run)
	case isRecorded:
		return
	case failure != nil:
		o.fail(run, failure.Message)
	case a.Booted && (isSpent || run.Request.Operation == ds.Shutdown): // also a shutdown that has not made its request yet
		o.noteBoot(run)
	case isSpent && run.Answered && run.Request.Operation == ds.Drain:
		run.Outcome = model.OrderSucceeded
	case isSpent || a.Cancelled:
		run.Outcome = model.OrderCancelled
	}
}

const replacedUpdate = "another update has taken its place"

func (o Orders) noteEndOfUpdate(run *model.OrderRun) {
	u := o.Record.Update
	switch {
	case !carriesOut(u, *run):
		run.Outcome = model.OrderCancelled
		run.Message = replacedUpdate
	case u.State == model.UpdateDone:
		run.Outcome = model.OrderSucceeded
	case u.State == model.UpdateFailed && u.Cause == "":
		run.Outcome = model.OrderCancelled
	case u.State == model.UpdateFailed:
		o.fail(run, u.Cause)
	}
}

// noteBoot goes by the rule that any boot answers every request.
func (o Orders) noteBoot(run *model.OrderRun) {
	switch {
	case run.Request.Operation == ds.Shutdown && !run.PoweredOff:
		o.drop(run, request.StaleShutdown)
	case run.Answered:
		run.Outcome = model.OrderSucceeded
	case run.Request.Operation == ds.Reboot:
		run.Outcome = model.OrderSucceeded
		run.Message = "the node has booted for another reason, which counts as this reboot"
	default:
		o.drop(run, "the node has booted before it was drained")
	}
}

func (o Orders) drop(run *model.OrderRun, why string) {
	run.Outcome = model.OrderDropped
	run.Message = why
	o.Queue.Announce(model.WarningEvent("RequestDropped", run.Request.Source+": "+why))
}

// followWayBack makes the outcome final once the operation that has served the run is over.
func (o Orders) followWayBack(run *model.OrderRun, a Activity) {
	// An update whose version runs already shares the fate of the one that the node is still coming back from.
	isRun := func(r ds.Request) bool {
		return r.Source == run.Request.Source || r.Operation == ds.Update && run.Request.Operation == ds.Update && run.Outcome == model.OrderSucceeded
	}
	op := o.Record.Op
	switch {
	case a.Finished != nil && slices.ContainsFunc(a.Finished.Requests, isRun):
		// Another request has taken over from a way back that had stalled. A deadline does so from a healthy one too.
		takenOver := a.Finished.Outcome == model.Interrupted && !o.Record.Interrupted && op != nil
		if a.Finished.Outcome == model.Failed || takenOver && (!a.Hurrying || a.Unwell) {
			o.fail(run, a.Finished.Message)
		} else if a.Finished.Outcome == model.Succeeded {
			run.Message = cmp.Or(run.Message, a.Finished.Message)
		}
	case op != nil && op.Outcome != "" && slices.ContainsFunc(op.Asked, isRun):
		if op.Outcome == model.Failed { // at once, so that the halt goes before the turn does
			o.fail(run, op.Message)
		}
		if a.Trouble == "" {
			return
		}
		o.fail(run, a.Trouble)
	}
	if run.Outcome == model.OrderFailed && carriesOut(o.Record.Update, *run) {
		run.Message = cmp.Or(update.RollbackOutcome(*o.Record), run.Message)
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
