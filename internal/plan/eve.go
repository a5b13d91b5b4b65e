package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// eveView is all that EVE's status goes by.
type eveView struct {
	asking, failed request.Set
	phase          ds.Phase
	// isDraining is set from the cordon until the operation has an outcome.
	isDraining, isUndoingFailure bool
	devicePending                bool
	forced                       *ds.NodeDrainStatus // EVE's override file
	clock                        *rule.Clock
}

func (m *machine) eveView(a activity) eveView {
	op := m.record.Op
	return eveView{
		asking: m.requests(), failed: m.ledger.Shown(), phase: a.phase, isDraining: op != nil && op.Cordoned && op.Outcome == "",
		isUndoingFailure: isUndoingFailure(op, a), devicePending: m.in.Device.Pending, forced: m.in.Forced, clock: m.clock(agentTimers),
	}
}

// status is NodeDrainStatus. It tells only of pubsub requests and of the device
// config's orders. EVE's agents defer their own commands on any status in
// progress and resume only on Complete, which someone else's drain may never bring.
func (e eveView) status() ds.NodeDrainStatus {
	if e.forced != nil && e.asking.Any(request.FromRequester) {
		return *e.forced
	}
	answers := e.answers()
	switch {
	case len(answers) == 0 && e.devicePending:
		return ds.NodeDrainStatus{Status: ds.StateUnknown, RequestedBy: ds.RequestedByNone}
	case len(answers) == 0:
		return ds.NodeDrainStatus{Status: ds.StateNotRequested, RequestedBy: ds.RequestedByNone}
	case len(answers) > 1 && isFinal(answers[0].Status) && e.clock.Lasted(answerShown{answer: answers[0]}, secondAnswerAfter):
		return answers[1]
	}
	return answers[0]
}

// secondAnswerAfter spaces the answers to EVE's two kinds of requester, each of
// which heeds only its own, so that a reader of the file sees both.
const secondAnswerAfter = time.Second

type answerShown struct {
	rule.Condition
	answer ds.NodeDrainStatus
}

func isFinal(state ds.State) bool {
	return state != ds.StateRequested && state != ds.StateDrainRetrying
}

// answers has one answer for each kind of requester that has asked, with failures first.
func (e eveView) answers() (answers []ds.NodeDrainStatus) {
	pending := requestersOf(e.asking)
	if failed := e.failed; len(failed) > 0 {
		state := e.failureState(failed[len(failed)-1].Outcome)
		for _, by := range requestersOf(failed) {
			answers = append(answers, ds.NodeDrainStatus{Status: state, RequestedBy: by})
			pending = slices.DeleteFunc(pending, func(other ds.Requester) bool { return other == by })
		}
	}
	for _, by := range pending {
		answers = append(answers, ds.NodeDrainStatus{Status: e.progressState(), RequestedBy: by})
	}
	return answers
}

func (e eveView) progressState() ds.State {
	switch {
	case e.asking.Any(request.HasDeadline): // a requester that heard Complete would reboot the node
		return ds.StateDrainRetrying
	case e.phase == ds.Complete:
		return ds.StateComplete
	case e.isDraining:
		return ds.StateDrainRetrying
	}
	return ds.StateRequested
}

type failureShown struct {
	rule.Condition
	at int64
}

// failureState never goes back to "in progress" once it has said that the drain has failed.
func (e eveView) failureState(failure model.RequestOutcome) ds.State {
	shown := e.clock.Latch(failureShown{at: failure.At.UnixNano()}, !e.isUndoingFailure)
	switch {
	case !shown:
		return ds.StateDrainRetrying
	case failure.AfterCordon:
		return ds.StateFailedDrain
	}
	return ds.StateFailedCordon
}

// requestersOf lists whom to answer, in order. An order from the device config
// counts as the kind of requester that EVE would make it for.
func requestersOf(requests request.Set) (by []ds.Requester) {
	for _, kind := range []ds.Requester{ds.RequestedByDeviceOp, ds.RequestedByUpdate, ds.RequestedByNone} {
		if requests.Any(func(r model.Request) bool { return r.Requester == kind }) {
			by = append(by, kind)
		}
	}
	switch {
	case len(by) > 0:
		return by
	case requests.Any(func(r model.Request) bool { return r.Kind == model.KindUpdate && request.FromEVE(r) }):
		return []ds.Requester{ds.RequestedByUpdate}
	case requests.Any(request.FromEVE):
		return []ds.Requester{ds.RequestedByDeviceOp}
	}
	return nil
}

// forcedCompleteLasts is how long a forced Complete waits for a request. Its file
// is gone once it has been read, so nothing else would ever disarm it.
const forcedCompleteLasts = 10 * time.Minute

type (
	forcedCompleteArmed struct{ rule.Condition }
	forcedCompleteUsed  struct{ rule.Condition }
)

// forcedSpent reports whether a Complete from EVE's override file is over: it has
// served a request, has waited in vain, or has been cancelled. Any other forced
// status lasts as long as its file.
func (e eveView) forcedSpent(cancelled bool) bool {
	if e.forced == nil || e.forced.Status != ds.StateComplete {
		return false
	}
	inUse := e.asking.Any(request.FromRequester)
	used := e.clock.Latch(forcedCompleteUsed{}, inUse)
	if inUse {
		return false
	}
	return used || cancelled || e.clock.Lasted(forcedCompleteArmed{}, forcedCompleteLasts)
}

func forcedWarning(forced *ds.NodeDrainStatus) rule.Verdict {
	v := rule.Open()
	subject := rule.Named(ds.KindFile, "eve.overrideFile")
	switch {
	case forced == nil:
	case forced.Status == ds.StateComplete:
		v.Warn(subject, ds.ReasonStatusForced, "it forces the status 9, on which an EVE requester goes ahead whether or not the node is drained",
			"zedkube cancel disarms it; it also ends with one request, or after "+phrase.Duration(forcedCompleteLasts)+" without one")
	default:
		v.Warn(subject, ds.ReasonStatusForced, fmt.Sprintf("it forces the status %d on EVE's requesters", forced.Status), "delete the file that this key names")
	}
	return v
}
