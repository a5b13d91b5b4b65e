// Package request keeps the ledger: every source hands in a Request, and gets an outcome. It accepts
// and ranks the requests, holds them back, ends them, and remembers those that must not run again.
package request

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Ledger is the record's ledger during one decision. It works on a copy of its own.
type Ledger struct {
	model.Ledger
	Facts

	// Arrived is set when a request has begun to ask for a drain, and Cancelled when an operator has cancelled everything.
	Arrived, Cancelled bool
	// Retried is set when an operator has asked to try again. Waived is set too if that repeats nothing, and so means "go on without what is away".
	Retried, Waived bool
	// Interventions are the cancels, give-backs and retries that have taken effect.
	Interventions []model.Intervention
	Warnings      rule.Verdict
	Events        []model.Event
}

// Facts are what the ledger needs to know of the agent.
type Facts struct {
	Config model.Config
	Clock  *rule.Clock
	// SaveErr is why the record cannot be written.
	SaveErr string
	// Restored is false while a lost record may yet come back from the cluster.
	Restored bool
	// Irrevocable is set when something has started that cannot be called back. No request is withdrawn or held then.
	Irrevocable bool
	// ActionOverdue lets an operator cancel all the same, since the action has come to nothing so far.
	ActionOverdue bool
	// Busy is set if a cancel has something to end beside the requests, and Stalled while the drain waits for its next try.
	Busy, Stalled bool
	// HasCordoned is set once the operation has cordoned the node.
	HasCordoned bool
	// IsOut is set while the node is on its way out, and past the wait for its turn.
	IsOut bool
	// Staged is the release that lacks only the drain. It may be Activated too, and CarriedThrough if that cannot be undone.
	Staged, Activated, CarriedThrough model.Release
}

// Asking returns the requests that the operation has to serve.
func (l *Ledger) Asking() (asking Set) {
	for i := range l.Requests {
		if l.Requests[i].AsksForDrain() {
			asking = append(asking, l.Requests[i])
		}
	}
	return asking
}

// Where returns the requests that pass the test. The pointers hold until a request is added or forgotten.
func (l *Ledger) Where(test func(model.Request) bool) (found []*model.Request) {
	for i := range l.Requests {
		if test(l.Requests[i]) {
			found = append(found, &l.Requests[i])
		}
	}
	return found
}

// Last returns the latest request that passes the test, or nil.
func (l *Ledger) Last(test func(model.Request) bool) *model.Request {
	for i := len(l.Requests) - 1; i >= 0; i-- {
		if test(l.Requests[i]) {
			return &l.Requests[i]
		}
	}
	return nil
}

// Find returns the request with that source and ID, or nil.
func (l *Ledger) Find(source, id string) *model.Request {
	return l.Last(func(r model.Request) bool { return r.Source == source && r.ID == id })
}

func (l *Ledger) forget(test func(model.Request) bool) {
	l.Requests = slices.DeleteFunc(l.Requests, test)
}

func (l *Ledger) now() time.Time { return l.Clock.Now().Wall.UTC() }

// isStanding tests whether the request can still be withdrawn, held or replaced.
func isStanding(r model.Request) bool { return r.IsOpen() && r.State != model.RequestOnTrial }

// IsBound reports whether it is too late to call the request back.
func (l *Ledger) IsBound(r model.Request) bool {
	return l.Irrevocable && r.AsksForDrain() || r.Kind == model.KindUpdate && l.CarriedThrough.Version != "" && r.Release() == l.CarriedThrough
}

// Add accepts a request, in place of its source's earlier one.
func (l *Ledger) Add(r model.Request) *model.Request {
	r.Detail = phrase.Clip(r.Detail)
	r.State = model.RequestPending
	r.At = l.now()
	if r.ID == "" && r.List == "" {
		r.ID = strconv.FormatUint(rule.Hash(r.Source, r.At.String(), strconv.Itoa(len(l.Requests))), 36)
	}
	if HasDeadline(r) {
		r.DueUptime = l.Clock.Now().Up + r.Deadline
	}
	earlier := l.Last(func(e model.Request) bool { return e.Source == r.Source && isStanding(e) })
	switch {
	case earlier == nil || r.Kind.Traits().Operation == "":
	case asksTheSame(*earlier, r):
		refresh(earlier, r)
		return earlier
	case !l.IsBound(*earlier):
		l.replace(earlier, r)
	}
	l.forget(func(e model.Request) bool { return e.Source == r.Source && e.ID == r.ID && !e.IsOpen() })
	if r.Kind == model.KindUpdate {
		l.hideFailures(r)
	}
	l.Requests = append(l.Requests, r)
	return &l.Requests[len(l.Requests)-1]
}

// asksTheSame is false for a requester that asks again: it waits to see a drain in progress, and then a Complete of its own.
func asksTheSame(earlier, r model.Request) bool {
	isNew := earlier.ID != r.ID && (FromRequester(r) || r.List == model.OrderList)
	return earlier.Kind == r.Kind && earlier.Release() == r.Release() && !isNew
}

// keptSharers bounds SharedWith.
const keptSharers = 8

func refresh(earlier *model.Request, r model.Request) {
	if earlier.ID != r.ID && r.List == "" {
		shared := append(slices.Clone(earlier.SharedWith), earlier.ID)
		earlier.SharedWith = model.Last(shared, keptSharers)
	}
	if earlier.ID != r.ID && FromSentinel(r) { // it has been written again
		earlier.HeldBy = nil
	}
	earlier.ID = r.ID
	if HasDeadline(r) && earlier.DueUptime <= r.DueUptime { // asking again never buys time
		return
	}
	if HasDeadline(r) {
		earlier.At = r.At
	}
	earlier.User = r.User
	earlier.Params = r.Params
	earlier.DueUptime = r.DueUptime
}

func (l *Ledger) replace(earlier *model.Request, by model.Request) {
	l.Close(earlier, ds.CodeCancelled, ds.ReasonReplaced, "it has been replaced by "+describe(by))
}

func describe(r model.Request) string {
	if r.Kind == model.KindUpdate {
		return "the update to " + r.Version
	}
	return "a " + r.Kind.Name()
}

// Sync withdraws what the lists have dropped, and adds what is new in them. A request whose list is not there has been dropped.
func (l *Ledger) Sync(lists map[string]model.RequestList) {
	l.forget(func(r model.Request) bool {
		list := lists[r.List]
		unreadable := slices.ContainsFunc(list.Problems, func(p model.Problem) bool { return p.Source == r.Source })
		if r.List == "" || IsOrder(r) || list.Pending || unreadable || l.IsBound(r) {
			return false
		}
		// A source that has replaced an open request still asks.
		return !Set(list.Requests).Any(func(listed model.Request) bool { return listed.Source == r.Source && (listed.ID == r.ID || r.IsOpen()) })
	})
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		for _, r := range lists[name].Requests {
			r.List = name
			if known := l.Find(r.Source, r.ID); known == nil || known.IsOpen() {
				l.Add(r)
			}
		}
		l.WarnOf(lists[name].Problems...)
	}
}

// WarnOf names inputs that cannot be used.
func (l *Ledger) WarnOf(problems ...model.Problem) {
	for _, p := range problems {
		kind := ds.KindSource
		if strings.HasPrefix(p.Where, "/") {
			kind = ds.KindFile
		}
		l.Warnings.Warn(rule.Named(kind, p.Where), ds.ReasonBadInput, p.Message, cmp.Or(p.Remedy, "correct it; until then it changes nothing"))
	}
}

// hideFailures takes the earlier failures out of the status. But a pubsub requester's
// stands through someone else's request, of which NodeDrainStatus says nothing.
func (l *Ledger) hideFailures(arrived model.Request) {
	if arrived.List == model.RollbackList { // it is part of that failure
		return
	}
	for _, failed := range l.Where(isShown) {
		failed.Outcome.Shown = FromRequester(*failed) && !FromEVE(arrived)
	}
}

// Serve notes that the operation with that ID works for the requests that ask.
func (l *Ledger) Serve(operationID string) {
	for _, r := range l.Where(model.Request.AsksForDrain) {
		r.OperationID = operationID
	}
}

// Answer notes that Complete is published for the requests that ask, and pass the test.
func (l *Ledger) Answer(test func(model.Request) bool) {
	for _, r := range l.Where(model.Request.AsksForDrain) {
		if test(*r) {
			r.State = model.RequestAnswered
		}
	}
}

// AwaitAnswer has the requests for that operation wait again, although Complete has been published for them.
func (l *Ledger) AwaitAnswer(operation ds.Operation) {
	for _, r := range l.Where(Answered) {
		if r.Kind.Traits().Operation == operation {
			r.State = model.RequestBegun
		}
	}
}

// NoteTurn says whether the node is on its way out, and whether it is free to drain. A request
// stays begun through a gate that closes in mid-drain, but does not begin while one is closed.
func (l *Ledger) NoteTurn(isOut, drains bool) {
	hurries := l.Asking().Any(HasDeadline)
	for _, r := range l.Where(Unanswered) {
		switch {
		case !isOut:
			r.State = model.RequestWaiting
		case drains && (!hurries || HasDeadline(*r)):
			r.State = model.RequestBegun
		}
	}
	l.liftRetriedHalts()
}
