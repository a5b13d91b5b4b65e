package plan

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// eveStatus is NodeDrainStatus. It tells only of pubsub requests and of the device
// config's orders. EVE's agents defer their own commands on any status in
// progress and resume only on Complete, which someone else's drain may never bring.
func (m *machine) eveStatus(a activity) ds.NodeDrainStatus {
	if m.in.Forced != nil && m.requests().Any(request.FromRequester) {
		return *m.in.Forced
	}
	answers := m.eveAnswers(a)
	switch {
	case len(answers) == 0 && m.in.Device.Pending:
		return ds.NodeDrainStatus{Status: ds.StateUnknown, RequestedBy: ds.RequestedByNone}
	case len(answers) == 0:
		return ds.NodeDrainStatus{Status: ds.StateNotRequested, RequestedBy: ds.RequestedByNone}
	case len(answers) > 1 && isFinal(answers[0].Status) && m.clock(agentTimers).Lasted(answerShown{answer: answers[0]}, secondAnswerAfter):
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

// eveAnswers has one answer for each kind of requester that has asked, with failures first.
func (m *machine) eveAnswers(a activity) (answers []ds.NodeDrainStatus) {
	pending := requestersOf(m.requests())
	if failed := m.ledger.Shown(); len(failed) > 0 {
		state := m.eveFailureState(a, failed[len(failed)-1].Outcome)
		for _, by := range requestersOf(failed) {
			answers = append(answers, ds.NodeDrainStatus{Status: state, RequestedBy: by})
			pending = slices.DeleteFunc(pending, func(other ds.Requester) bool { return other == by })
		}
	}
	for _, by := range pending {
		answers = append(answers, ds.NodeDrainStatus{Status: m.eveProgressState(a), RequestedBy: by})
	}
	return answers
}

func (m *machine) eveProgressState(a activity) ds.State {
	op := m.record.Op
	switch {
	case m.requests().Any(request.HasDeadline): // a requester that heard Complete would reboot the node
		return ds.StateDrainRetrying
	case a.phase == ds.Complete:
		return ds.StateComplete
	case op != nil && op.Cordoned && op.Outcome == "":
		return ds.StateDrainRetrying
	}
	return ds.StateRequested
}

type failureShown struct {
	rule.Condition
	at int64
}

// eveFailureState never goes back to "in progress" once it has said that the drain has failed.
func (m *machine) eveFailureState(a activity, failure model.RequestOutcome) ds.State {
	shown := m.clock(agentTimers).Latch(failureShown{at: failure.At.UnixNano()}, !m.isUndoingFailure(a))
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
