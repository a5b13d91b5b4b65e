package request

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Intake brings the record's requests in line with their sources, during one decision.
type Intake struct {
	Record *model.Record
	Config model.Config
	Clock  *rule.Clock
	// SaveErr is why the record cannot be written.
	SaveErr string
	// Irrevocable is set when something has started that cannot be called back.
	// No request is withdrawn then.
	Irrevocable bool
	// ActionOverdue lets an operator cancel all the same, since the action has come to nothing so far.
	ActionOverdue bool
	// Activated is the version of an update whose activation cannot be undone, and which no cancel stops.
	Activated string
	// OrderUpdate takes in an operator's update, which is staged before it becomes a request. It returns why not, or "".
	OrderUpdate func(model.Request) string
	// Retry tries again what has failed or stalled. It returns why it has tried nothing, or "".
	Retry func() string

	// Arrived is set when a request is new, or has been made again.
	Arrived bool
	// Cancelled is set when an operator has cancelled everything.
	Cancelled bool
	Warnings  rule.Verdict
	Events    []model.Event
}

// Sync withdraws what the lists have dropped, and adds what is new in them.
func (in *Intake) Sync(lists map[string]model.RequestList) {
	in.dropWithdrawn(lists)
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		for _, r := range lists[name].Requests {
			r.List = name
			if !IsSpent(in.Record, r) {
				in.add(r)
			}
		}
		in.WarnOf(lists[name].Problems...)
	}
}

// WarnOf names inputs that cannot be used.
func (in *Intake) WarnOf(problems ...model.Problem) {
	for _, p := range problems {
		kind := ds.KindSource
		if strings.HasPrefix(p.Where, "/") {
			kind = ds.KindFile
		}
		in.Warnings.Warn(rule.Named(kind, p.Where), ds.ReasonBadInput, p.Message, cmp.Or(p.Remedy, "correct it; until then it changes nothing"))
	}
}

func (in *Intake) dropWithdrawn(lists map[string]model.RequestList) {
	record := in.Record
	// A source that has replaced its request still asks, but the old request is gone.
	sourceGone := func(r model.Request) bool { return dropped(lists[r.List], r, sameSource(r)) }
	requestGone := func(r model.Request) bool { return dropped(lists[r.List], r, sameRequest(r)) }
	if !in.Irrevocable {
		record.Requests = slices.DeleteFunc(record.Requests, sourceGone)
	}
	record.Spent = slices.DeleteFunc(record.Spent, requestGone)
	clearFailure(in.Record, requestGone)
}

// dropped reports whether it is certain that the request's list has no match for it any more.
func dropped(list model.RequestList, r model.Request, match func(model.Request) bool) bool {
	unreadable := slices.ContainsFunc(list.Problems, func(p model.Problem) bool { return p.Source == r.Source })
	return r.List != "" && !list.Pending && !unreadable && !Set(list.Requests).Any(match)
}

func sameSource(r model.Request) func(model.Request) bool {
	return func(other model.Request) bool { return other.Source == r.Source }
}

func sameRequest(r model.Request) func(model.Request) bool {
	return func(other model.Request) bool { return other.Source == r.Source && other.ID == r.ID }
}

// clearFailure takes those requests out of the failure, which ends with its last one.
func clearFailure(record *model.Record, which func(model.Request) bool) {
	failure := record.Failure
	if failure == nil || len(failure.Requests) == 0 {
		return
	}
	failure.Requests = slices.DeleteFunc(failure.Requests, which)
	if len(failure.Requests) == 0 {
		record.Failure = nil
	}
}

// add records a request, in place of its source's earlier one.
func (in *Intake) add(r model.Request) {
	record := in.Record
	r.Detail = phrase.Clip(r.Detail)
	r.At = in.Clock.Now().Wall.UTC()
	r.Answered = false
	if HasDeadline(r) {
		r.DueUptime = in.Clock.Now().Up + r.Deadline
	}
	i := slices.IndexFunc(record.Requests, sameSource(r))
	if i < 0 {
		record.Requests = append(record.Requests, r)
		in.noteArrival(r)
		return
	}
	earlier := record.Requests[i]
	if HasDeadline(earlier) && earlier.ID == r.ID && earlier.DueUptime <= r.DueUptime { // asking again never buys time
		return
	}
	if !HasDeadline(r) {
		r.At = earlier.At
	}
	// A requester that asks again waits to see a drain in progress, and then a Complete of its own.
	askedAgain := earlier.Operation != r.Operation || FromRequester(r) && earlier.ID != r.ID
	if askedAgain {
		in.noteArrival(r)
	} else {
		r.Answered = earlier.Answered
	}
	record.Requests[i] = r
}

// noteArrival ends the last failure. But a pubsub requester's failure stands
// through someone else's request, of which NodeDrainStatus says nothing.
func (in *Intake) noteArrival(r model.Request) {
	in.Arrived = true
	if r.List == RollbackList { // it is part of that failure
		return
	}
	in.Record.Interrupted = false
	in.Record.Leftovers = nil
	if failure := in.Record.Failure; failure != nil && len(failure.Requests) == 0 {
		in.Record.Failure = nil
	}
	clearFailure(in.Record, func(failed model.Request) bool { return FromEVE(r) || !FromRequester(failed) })
}
