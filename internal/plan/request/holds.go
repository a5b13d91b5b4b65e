package request

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file has the holds on requests, and the retry that lifts them. A node's halts are in its record, and the Lease only repeats them.

const (
	// keptCauses is how many of the latest halts keep their text. The Lease has little room.
	keptCauses = 8
	// keptHalts bounds them all. Beyond it the oldest become one that halts everything, so that none is ever released for want of room.
	keptHalts = 64
)

func (l *Ledger) halt(scope model.HoldScope, cause string) {
	l.Halts = slices.DeleteFunc(l.Halts, func(h model.Hold) bool { return h.HoldScope == scope })
	l.Halts = append(l.Halts, model.Hold{HoldScope: scope, Cause: phrase.Clip(cause), At: l.now()})
	for i := range max(0, len(l.Halts)-keptCauses) {
		l.Halts[i].Cause = "zedkube history has the cause"
	}
	if len(l.Halts) > keptHalts {
		l.Halts = l.Halts[1:]
		l.Halts[0] = model.Hold{Cause: "more has failed than its halts have room for", At: l.now()}
	}
}

// HaltOrder keeps the other nodes from beginning the NodeOperation of a request that has failed.
func (l *Ledger) HaltOrder(failed model.Request) {
	if failed.List == model.OrderList {
		l.halt(model.HoldScope{OrderUID: failed.ID}, failed.Outcome.Message)
	}
}

// HoldPeers keeps the peers from every operation, since something has not come back.
func (l *Ledger) HoldPeers(cause string) { l.halt(model.HoldScope{UntilBack: true}, cause) }

func (l *Ledger) holdsPeers() bool {
	return slices.ContainsFunc(l.Halts, func(h model.Hold) bool { return h.UntilBack })
}

// ReleasePeers ends that, unless a request that has been retried has yet to go first.
func (l *Ledger) ReleasePeers() {
	l.LiftHalts(func(h model.Hold) bool { return h.UntilBack && !l.isTrying(h) })
}

// isTrying leaves out an update that is only to be staged, which may never go first.
func (l *Ledger) isTrying(h model.Hold) bool {
	return l.Last(func(r model.Request) bool { return r.IsOpen() && passes(r, h) && !r.StageOnly }) != nil
}

// Adopt makes other nodes' halts this node's own.
func (l *Ledger) Adopt(halts []model.Hold) {
	for _, h := range halts {
		if h.UntilBack { // this node would lift that as soon as it is back itself
			h.HoldScope = model.HoldScope{KeptFor: h.Node}
		}
		l.halt(h.HoldScope, "this node keeps the halt of "+h.Node+", which the Lease has lost: "+h.Cause)
	}
}

// LiftHalts removes those of this node's halts that pass the test.
func (l *Ledger) LiftHalts(test func(model.Hold) bool) { l.Halts = slices.DeleteFunc(l.Halts, test) }

// covers reports whether the request is in the hold's scope.
func covers(h model.Hold, r model.Request) bool {
	everything := h.HoldScope == model.HoldScope{}
	ofRelease := r.Kind == model.KindUpdate && (everything || h.Version != "" && h.Matches(r.Release()))
	ofOrder := r.List == model.OrderList && (everything || h.OrderUID == r.ID)
	return ofRelease || ofOrder || h.UntilBack
}

func passes(r model.Request, h model.Hold) bool { return slices.Contains(r.Retry.Passes, h.ID()) }

// ApplyHolds finds what holds each update and NodeOperation, among the others' holds and this node's halts.
// While isComplete is false some may be missing, so none that was last read is lifted.
func (l *Ledger) ApplyHolds(self string, others []model.Hold, isComplete bool) {
	holds := slices.Concat(others, l.HaltsOf(self))
	slices.SortStableFunc(holds, func(a, b model.Hold) int { return cmp.Compare(a.Version, b.Version) }) // an Order's own come first
	for _, r := range l.Where(func(r model.Request) bool { return isStanding(r) && !FromSentinel(r) }) {
		notePasses(r, holds, isComplete)
		isTooLate := l.IsBound(*r) || HasDeadline(*r)
		i := slices.IndexFunc(holds, func(h model.Hold) bool {
			hasBegun := h.Version == "" && (r.State == model.RequestBegun || Answered(*r))
			return covers(h, *r) && !passes(*r, h) && !hasBegun && !h.UntilBack // that one is a gate, so that EVE's requesters hear of their wait
		})
		switch {
		case isTooLate, i < 0 && isComplete:
			r.HeldBy = nil
		case i >= 0:
			r.HeldBy = &holds[i]
		}
	}
}

// notePasses makes a retry count: the failures that have come before it no longer halt the request.
func notePasses(r *model.Request, holds []model.Hold, isComplete bool) {
	if r.Retry.PassesAsOf == r.Retry.Asked {
		return
	}
	r.HeldBy = nil
	r.Retry.Passes = nil
	for _, h := range holds {
		if h.IsHalt() && covers(h, *r) {
			r.Retry.Passes = append(r.Retry.Passes, h.ID())
		}
	}
	if isComplete {
		r.Retry.PassesAsOf = r.Retry.Asked
	}
}

// liftRetriedHalts lets the peers follow once the node that has failed has gone first. A shutdown may need them to go with it, and keeps none back.
func (l *Ledger) liftRetriedHalts() {
	for _, r := range l.Where(func(r model.Request) bool { return len(r.Retry.Passes) > 0 }) {
		if r.State == model.RequestPending || r.Outcome.Code == ds.CodeCancelled || r.Outcome.Code == ds.CodeDropped {
			continue
		}
		l.LiftHalts(func(h model.Hold) bool {
			// A release stays halted until it is activated, so that one which is still bad harms no second node.
			waits := r.State == model.RequestWaiting && !powersOff(*r) || r.State == model.RequestBegun && h.Version != ""
			return passes(*r, h) && !waits
		})
	}
}

// HaltsOf returns this node's halts as its peers read them.
func (l *Ledger) HaltsOf(self string) []model.Hold {
	halts := slices.Clone(l.Halts)
	for i := range halts {
		halts[i].Node = self
	}
	return halts
}

// PublishedHalts are this node's, as DrainStatus shows them.
func (l *Ledger) PublishedHalts() (halts []ds.Halt) {
	for _, h := range l.Halts {
		halts = append(halts, ds.Halt{Version: h.Version, Order: h.OrderUID, UntilBack: h.UntilBack, Message: h.Cause, At: h.At})
	}
	return halts
}

// Held has a blocker for each update and NodeOperation that is held.
func (l *Ledger) Held() rule.Verdict {
	v := rule.Open()
	for _, r := range l.Where(func(r model.Request) bool { return !FromSentinel(r) }) {
		v.Add(HoldOn(*r))
	}
	return v
}

// HoldOn is closed while the request is held.
func HoldOn(r model.Request) rule.Verdict {
	v := rule.Open()
	h := r.HeldBy
	kind, name := model.OrderOf(r.Source)
	switch {
	case h == nil:
	case h.Until == model.UntilListed:
		v.InProgress(rule.Named(kind, name), ds.ReasonReading, h.Cause)
	case h.Until == model.UntilResumed:
		v.Block(rule.Named(kind, name), ds.ReasonSuspended, h.Cause, "set spec.suspend to false")
	default:
		what := "the " + string(kind) + " " + name
		if h.Version != "" || !IsOrder(r) {
			what = describe(r)
		}
		v.Block(rule.Node(h.Node), ds.ReasonHalted, what+" is halted, because it has failed there: "+h.Cause,
			"find the cause, and then run zedkube retry --all; if that node is already trying again, wait until it has gone first")
	}
	return v
}

// failures are those that a retry looks at. That of an update or a NodeOperation outlasts its place in the status.
func (l *Ledger) failures() (failed []*model.Request) {
	for i, r := range l.Requests {
		lasts := r.Outcome.Shown || r.List == model.OrderList || r.Kind == model.KindUpdate && r.List == ""
		isDone := r.Outcome.CarriedOut && r.Kind != model.KindUpdate // a version that runs already takes no boot, and its plan must become Ready
		if r.Outcome.Code != ds.CodeFailed || !lasts || r.List == model.RollbackList || isDone {
			continue
		}
		if r.Outcome.Reason == ds.ReasonVMNotStarted && l.holdsPeers() {
			continue // the retry is about that hold
		}
		if !Set(l.Requests[i+1:]).Any(func(later model.Request) bool { return supersedes(later, r) }) {
			failed = append(failed, &l.Requests[i])
		}
	}
	return failed
}

// supersedes reports whether the later request shows that the operator has moved on, so that a retry could bring an old version
// back, or power the node off. One that may have been meant as the cure does not: a repair, or a reboot after a failed update.
func supersedes(later, failed model.Request) bool {
	next, was := later.Kind.Traits().Operation, failed.Kind.Traits().Operation
	switch code := later.Outcome.Code; {
	case code == ds.CodeCancelled, code == ds.CodeDropped, code == ds.CodeRefused, later.Source == model.AgentSource:
		return false
	case was == ds.Update:
		return next == ds.Update || IsOrder(failed) && retires(later)
	}
	isRepair := later.Kind.Traits().IsTemporaryDrain() && was != ds.Drain
	return IsOrder(failed) && IsOrder(later) && !isRepair
}

// whyNotAgain is empty if a retry would make the request again.
func (l *Ledger) whyNotAgain(r model.Request) string {
	traits := r.Kind.Traits()
	switch {
	case l.Irrevocable:
		return "the node is going down"
	case r.Outcome.Reason == ds.ReasonVMNotStarted:
		return "the request has been carried out, and the agent keeps trying to start the VMs"
	case r.State == model.RequestReturning:
		return "the node is still on its way back from the failure; retry when that is over"
	case traits.Operation == ds.Shutdown && r.Outcome.Reason == ds.ReasonNotBack:
		return "it is the way back to work that has failed, and not the shutdown; order that anew if the node is to go off"
	case r.Source == model.AgentSource || r.List == model.FormerOrderList:
		return "what has failed is not asked for; order it anew, or clear the failure with zedkube cancel"
	case HasDeadline(r):
		return "its deadline was for the battery as it was then; order the shutdown anew"
	case r.List == "" && traits.Operation == ds.Drain && traits.Then != "":
		return "its client does the reboot, and has been told of the failure, so that must ask again"
	}
	return ""
}

// Retries lists the requests that have failed or stalled. A retry goes by the same list, so an operator gets what was shown.
func (l *Ledger) Retries(stalls int) (retries []ds.Retry) {
	of := func(r model.Request) ds.Retry {
		p := Published(r)
		return ds.Retry{ID: r.ID, Source: r.Source, Operation: p.Operation, Purpose: p.Purpose, Version: r.Version, Overrides: p.Overrides}
	}
	for _, r := range l.failures() {
		retry := of(*r)
		retry.Try, retry.Refusal = tryOf(*r), l.whyNotAgain(*r)
		retries = append(retries, retry)
	}
	for _, r := range l.Where(func(r model.Request) bool { return l.Stalled && r.AsksForDrain() }) {
		retry := of(*r)
		retry.Try, retry.Stalled = "stall "+strconv.Itoa(stalls), true
		retries = append(retries, retry)
	}
	return retries
}

// retry makes the requests again that have failed. It lifts the halts, but those of such a request stay until it has gone first.
func (l *Ledger) retry(by model.Intervention) error {
	var tried []string
	var refusal string
	var unsettled Set
	waives := true
	for _, r := range l.failures() {
		why := l.whyNotAgain(*r)
		if why == "" || r.State == model.RequestReturning || l.Irrevocable {
			unsettled = append(unsettled, *r)
		}
		if refusal = cmp.Or(refusal, why); why == "" {
			waives = waives && r.Outcome.CarriedOut
			l.reopen(r)
			r.Retry.Asked++
			r.Retry.Last = by
			tried = append(tried, r.Source)
		}
	}
	halts := len(l.Halts)
	l.LiftHalts(func(h model.Hold) bool {
		return !unsettled.Any(func(r model.Request) bool { return covers(h, r) }) && !l.isTrying(h)
	})
	if len(tried) == 0 && len(l.Halts) == halts && !l.Stalled {
		return errors.New(cmp.Or(refusal, "nothing has failed or stalled on this node"))
	}
	l.Retried, l.Waived = true, waives
	l.Events = append(l.Events, model.NormalEvent("Retried", phrase.WithCause("an operator tries again what has failed or stalled", strings.Join(tried, " and "))))
	return nil
}

func (l *Ledger) reopen(r *model.Request) {
	r.State = model.RequestPending
	r.Outcome = model.RequestOutcome{}
	r.OperationID = ""
	r.Retry.Last = model.Intervention{}
	r.At = l.now()
}
