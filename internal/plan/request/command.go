package request

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Submit takes in a command. It returns why that has not worked, or "".
func (in *Intake) Submit(command model.Command) (refusal string) {
	switch {
	case command.Cancel:
		return in.cancel(command.Request)
	case command.GiveBack:
		return in.giveBack()
	case in.SaveErr != "" && !HasDeadline(command.Request): // the battery does not wait for a disk
		return "the request cannot be recorded: " + in.SaveErr
	case command.Retry:
		return in.Retry()
	case command.Request.Operation == ds.Rollout:
		return in.askForRollouts()
	}
	r := command.Request
	r.Source = r.StoredSource()
	if r.Operation == ds.Update {
		return in.OrderUpdate(r)
	}
	in.add(r)
	return ""
}

func (in *Intake) giveBack() (refusal string) {
	switch {
	case in.Irrevocable:
		return fmt.Sprintf("too late: the %s has started; give the node back after its boot", Set(in.Record.Requests).Operation())
	case in.SaveErr != "":
		return "that cannot be recorded: " + in.SaveErr
	case !in.Record.LeaseRead:
		return "the agent has not read the cluster yet, and does not know whether the node is in maintenance"
	}
	Spend(in.Record, func(r model.Request) bool { return r.Purpose == model.Maintenance })
	return ""
}

func (in *Intake) askForRollouts() (refusal string) {
	if len(in.Config.Rollouts) == 0 {
		return "no rollouts are configured"
	}
	in.Record.RolloutAsked = true
	in.Record.Spent = slices.DeleteFunc(in.Record.Spent, func(r model.Request) bool { return r.List == RolloutList })
	return ""
}

// cancel takes effect even if it cannot be recorded, since backing out is always
// safe. The caller must then hear that it may not last.
func (in *Intake) cancel(of model.Request) (refusal string) {
	switch {
	case of.Source != "":
		in.cancelSource(of)
	case in.Irrevocable && !in.ActionOverdue:
		return fmt.Sprintf("too late: the %s has started", cmp.Or(Set(in.Record.Requests).Operation(), ds.Update))
	case in.Activated != "":
		return "too late: the update to " + in.Activated + " has been activated, and without actions.deactivateUpdate that cannot be undone"
	default:
		in.cancelAll()
	}
	if in.SaveErr != "" {
		return "the cancellation cannot be recorded, so a restart of the agent would undo it; cancel again once this is cured: " + in.SaveErr
	}
	return ""
}

func (in *Intake) cancelSource(of model.Request) {
	if !in.Irrevocable {
		Spend(in.Record, sameSource(of))
	}
	clearFailure(in.Record, sameSource(of))
}

func (in *Intake) cancelAll() {
	record := in.Record
	in.Cancelled = true
	record.RolloutAsked = false
	record.Failure = nil
	if record.Op == nil { // otherwise the cancel is meant for that operation
		record.Leftovers = nil
	}
	if Set(record.Requests).Any(FromRequester) { // they wait for an answer
		Fail(record, FromRequester, ds.Failure{Reason: ds.ReasonCancelled, Message: "an operator has cancelled the drain", At: in.Clock.Now().Wall.UTC()})
	}
	Spend(record, func(r model.Request) bool { return !KeepsOut(r) }) // someone may be at work on the machine
}
