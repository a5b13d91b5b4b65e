package request

import (
	"cmp"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file ends requests. Each gets its outcome first, which the way back to work can still turn into a failure, and ends with that.

// StaleShutdown says why a shutdown is dropped. Carrying it out would switch a site off again when the mains return.
const StaleShutdown = "the shutdown was ordered before this boot, so the node stays on"

// Close gives the request its outcome.
func (l *Ledger) Close(r *model.Request, code ds.Code, reason ds.Reason, message string) {
	r.State = model.RequestReturning
	r.HeldBy = nil
	r.Outcome = model.RequestOutcome{Code: code, Reason: reason, Message: phrase.Clip(message), At: l.now(), Number: l.nextOutcome(), AfterCordon: l.HasCordoned}
	if code == ds.CodeDropped && IsOrder(*r) {
		l.Events = append(l.Events, model.WarningEvent("RequestDropped", r.Source+": "+message))
	}
}

// Remember notes a NodeOperation whose entry has ended without this agent. If its peers have given up on it, the status says so.
func (l *Ledger) Remember(r model.Request, entry model.OrderEntry) {
	r.State, r.At = model.RequestEnded, entry.StartedAt
	r.Outcome = model.RequestOutcome{Code: ds.Code(entry.State), Reason: entry.Reason, Message: entry.Message, At: entry.EndedAt}
	if entry.Reason == ds.ReasonAgentDead {
		r.Outcome.Number, r.Outcome.Shown = l.nextOutcome(), true
	}
	l.Requests = append(l.Requests, r)
}

func (l *Ledger) nextOutcome() int {
	l.Ledger.Outcomes++
	return l.Ledger.Outcomes
}

// CallBack ends a request that is no longer asked for. That is how a drain succeeds, once the node has been drained for it.
func (l *Ledger) CallBack(r *model.Request, reason ds.Reason) {
	code := ds.CodeCancelled
	if Answered(*r) && r.Kind.Traits().IsTemporaryDrain() {
		code = ds.CodeSucceeded
	}
	l.Close(r, code, reason, "")
}

// Fail closes the request, and halts its like on the nodes that have not begun.
// A release is not blamed for a drain that has taken too long, nor for what follows a cancel.
func (l *Ledger) Fail(r *model.Request, reason ds.Reason, message string) {
	isBlamed := r.Kind == model.KindUpdate && reason != ds.ReasonTimedOut && r.Outcome.Code != ds.CodeCancelled
	l.Close(r, ds.CodeFailed, reason, message)
	l.liftRetriedHalts()
	if isBlamed {
		l.halt(model.HoldScope{Release: r.Release()}, message)
	}
	l.HaltOrder(*r)
}

// FailAsking fails those of the requests that ask which pass the test, and shows that in the status.
func (l *Ledger) FailAsking(test func(model.Request) bool, reason ds.Reason, message string) {
	for _, r := range l.Where(func(r model.Request) bool { return r.AsksForDrain() && test(r) }) {
		l.Fail(r, reason, message)
		r.Outcome.Shown = true
	}
}

// ShowFailure puts a failure into the status that has come after its requests were carried out, unless there is other news.
func (l *Ledger) ShowFailure(reason ds.Reason, message string) {
	if l.Last(isShown) != nil || len(l.Asking()) > 0 {
		return
	}
	r := l.Add(model.Request{Origin: model.Origin{Source: model.AgentSource}, Kind: model.KindDrain})
	l.Close(r, ds.CodeFailed, reason, message)
	r.Outcome.Shown = true
}

// HideFailure takes the failures with that reason out of the status.
func (l *Ledger) HideFailure(reason ds.Reason) {
	for _, r := range l.Where(isShown) {
		r.Outcome.Shown = r.Outcome.Reason != reason
	}
}

// Boot is how the host has gone down.
type Boot struct {
	// IsOwnReboot and IsOwnShutdown are set if the agent had run or answered that.
	IsOwnReboot, IsOwnShutdown bool
	// Activated is the release that it was to start.
	Activated model.Release
}

// NoteBoot answers the requests with a boot, whoever has caused it, so that one request is at most one reboot.
func (l *Ledger) NoteBoot(boot Boot) {
	// A boot replaces no driver's pod, so that list asks again.
	l.forget(func(r model.Request) bool { return r.List == model.RolloutList && r.IsOpen() })
	for _, r := range l.Where(isStanding) {
		traits, passed := r.Kind.Traits(), l.now().Sub(r.At) // less than nothing if the clock has been lost with the power
		switch {
		case traits.KeepsOut && !Answered(*r):
			r.State = model.RequestPending
		case traits.KeepsOut:
		case r.Kind == model.KindUpdate && r.Release() == boot.Activated: // the update machine finds out what has become of it
			r.State = model.RequestOnTrial
		case r.Kind == model.KindUpdate:
			r.State = model.RequestPending
		case HasDeadline(*r) && boot.IsOwnReboot && passed > 0 && passed < r.Deadline: // any other boot means that the mains are back
			r.State = model.RequestWaiting
			r.DueUptime = l.Clock.Now().Up + r.Deadline - passed
		case traits.Operation == ds.Shutdown && (!Answered(*r) || !boot.IsOwnShutdown):
			l.Close(r, ds.CodeDropped, "", StaleShutdown)
		case r.State == model.RequestPending && !FromSentinel(*r):
		case Answered(*r):
			l.Close(r, ds.CodeSucceeded, "", "")
		case traits.Operation == ds.Reboot:
			l.Close(r, ds.CodeSucceeded, ds.ReasonUnexpectedBoot, "the node has booted for another reason, which counts as this reboot")
		default:
			l.Close(r, ds.CodeDropped, ds.ReasonUnexpectedBoot, "the node has booted before it was drained")
		}
	}
}

// WayBack is how an operation has gone that has stopped serving its requests.
type WayBack struct {
	OperationID string
	// Failure is why the node has not come back well, or "". Note qualifies a success.
	Failure, Note string
	// HoldsPeers is set if the failure has a hold of its own, which ends by itself.
	HoldsPeers bool
	// IsOver is set once there is no more to wait for.
	IsOver bool
}

// Settle ends the requests that have their outcome, unless their way back goes on. awaited is a release whose rollback does.
func (l *Ledger) Settle(wayBack WayBack, awaited model.Release) {
	for _, r := range l.Where(func(r model.Request) bool { return r.State == model.RequestReturning }) {
		isServed := r.OperationID != "" && r.OperationID == wayBack.OperationID
		switch fails := isServed && wayBack.Failure != "" && r.Outcome.Code != ds.CodeFailed; {
		case fails && wayBack.HoldsPeers:
			l.Close(r, ds.CodeFailed, ds.ReasonNotBack, wayBack.Failure)
			r.Outcome.Shown, r.Outcome.CarriedOut = !FromRequester(*r), true
		case fails:
			l.Fail(r, ds.ReasonNotBack, wayBack.Failure)
		}
		if isServed && !wayBack.IsOver || awaited.Version != "" && r.Release().Matches(awaited) && r.Outcome.Code == ds.CodeFailed {
			continue
		}
		if isServed && r.Outcome.Code == ds.CodeSucceeded {
			r.Outcome.Message = cmp.Or(r.Outcome.Message, wayBack.Note)
		}
		if !r.Outcome.Shown { // the status has had that time since the failure
			r.Outcome.At = l.now()
		}
		r.Outcome.Number = l.nextOutcome()
		r.State = model.RequestEnded
	}
	l.forgetOld()
}

const (
	// keptOrders are remembered after their NodeOperations are gone, in case a backup brings one back.
	keptOrders = 64
	// keptCommands are remembered for whoever waits for their outcome.
	keptCommands = 16
)

// forgetOld bounds the ledger. A request that its list still has is kept, since it would be made again.
func (l *Ledger) forgetOld() {
	latestUpdate := l.LatestUpdate()
	bounds := map[string]int{"": keptCommands, model.FormerOrderList: keptOrders}
	isDispensable := func(r model.Request) bool {
		isLatestUpdate := r.Source == latestUpdate.Source && r.ID == latestUpdate.ID
		return r.State == model.RequestEnded && !r.Outcome.Shown && !isLatestUpdate && bounds[r.List] > 0
	}
	var old Set
	for _, r := range slices.Backward(byEnd(l.Where(isDispensable))) {
		if bounds[r.List]--; bounds[r.List] < 0 {
			old = append(old, *r)
		}
	}
	l.forget(func(r model.Request) bool {
		return old.Any(func(o model.Request) bool { return o.Source == r.Source && o.ID == r.ID && o.Outcome == r.Outcome })
	})
}

func byEnd(requests []*model.Request) []*model.Request {
	slices.SortStableFunc(requests, func(a, b *model.Request) int { return cmp.Compare(a.Outcome.Number, b.Outcome.Number) })
	return requests
}

func isShown(r model.Request) bool { return r.Outcome.Shown }

// Shown lists the requests whose failure is in the status, the latest last.
func (l *Ledger) Shown() (shown Set) {
	for _, r := range byEnd(l.Where(isShown)) {
		shown = append(shown, *r)
	}
	return shown
}

// Failure is the one to publish. It leaves out one that is older than some request, whose maker would take it for their own.
func (l *Ledger) Failure() *ds.Failure {
	shown := l.Shown()
	if len(shown) == 0 {
		return nil
	}
	last := failureOf(shown[len(shown)-1])
	if l.Asking().Any(func(r model.Request) bool { return r.At.After(last.At) }) {
		return nil
	}
	return &last
}

// Outcomes are those of the last requests that have ended, the latest last.
func (l *Ledger) Outcomes() (outcomes []ds.Outcome) {
	ended := byEnd(l.Where(func(r model.Request) bool {
		// Whoever waits for a deadline powers the node off unless told otherwise, and cannot wait for the way back.
		return r.State == model.RequestEnded || HasDeadline(r) && !r.IsOpen() && r.Outcome.Code != ds.CodeSucceeded
	}))
	for _, r := range model.Last(ended, keptCommands) {
		o := r.Outcome
		for _, id := range append(slices.Clone(r.SharedWith), r.ID) {
			outcomes = append(outcomes, ds.Outcome{ID: id, Source: r.Source, Kind: r.Kind.Name(), Code: o.Code, Reason: o.Reason, Message: o.Message, At: o.At})
		}
	}
	return outcomes
}

// Listed are the requests that the status lists: those that ask for a drain, and an operator's that has yet to.
func (l *Ledger) Listed() []ds.Request {
	listed := []ds.Request{}
	for _, r := range l.Requests {
		isComing := r.State == model.RequestPending && (r.Kind == model.KindUpdate && !FromEVE(r) || asksForRollouts(r) && len(l.Asking()) == 0)
		if r.AsksForDrain() || isComing {
			listed = append(listed, Published(r))
		}
	}
	return listed
}

// Published is the request as DrainStatus and the history show it.
func Published(r model.Request) ds.Request {
	traits := r.Kind.Traits()
	published := ds.Request{ID: r.ID, Source: r.Source, Operation: traits.Operation, Detail: Detail(r), Overrides: r.Overrides.Names(), RequestedAt: r.At}
	published.User = r.User
	if traits.KeepsOut {
		published.Purpose = string(r.Kind)
	}
	if traits.Operation == ds.Drain {
		published.Intent = traits.Then
	}
	if HasDeadline(r) {
		published.Deadline = r.At.Add(r.Deadline)
	}
	return published
}

// Detail is who has asked and why, after an update's version.
func Detail(r model.Request) string {
	if r.Version == "" {
		return r.Detail
	}
	return phrase.WithCause(r.Version, r.Detail)
}

// tryOf tells one failure of a request from the next.
func tryOf(r model.Request) string { return r.Outcome.At.Format(time.RFC3339Nano) }
