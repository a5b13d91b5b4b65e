package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// report fills in both statuses.
func (d *decider) report() {
	rec, status := d.rec, &d.out.Status
	op := rec.Op
	if op != nil && d.phase != op.Times.Phase {
		d.endPhase(d.now.Up - op.Times.Up)
		op.Times.Phase, op.Times.Since, op.Times.Up = d.phase, d.now.Wall.UTC(), d.now.Up
	}
	status.Version, status.Node, status.Phase = ds.Version, d.self.Name, d.phase
	status.Cordoned, status.HasTurn = d.self.CordonedByAgent(), d.ownTurn().Held()
	status.Requests = []ds.Request{}
	for _, r := range rec.Requests {
		status.Requests = append(status.Requests, published(r))
	}
	if op != nil {
		status.Operation, status.StartedAt, status.PhaseSince, status.Timings = op.Kind, op.StartedAt, op.Times.Since, op.Times.Past
	}
	d.reportAgent()

	if f := rec.Failure; f != nil {
		status.Failure = &f.Failure
		// A failure shows once it has been undone, or when that has to wait for the API.
		if len(rec.Requests) == 0 && (op == nil || d.backAtWork || d.readFailure() != "") {
			status.Phase = ds.Failed
		}
	}
	if u := rec.Update; status.Phase == ds.Idle && (u.State == UpdateNew || u.State == UpdateStaging) {
		status.Phase, status.Operation = ds.Staging, ds.Update
		d.work(about(ds.KindAction, Ref{Name: string(RunStage)}), ds.ReasonActionRunning, "staging "+u.Version+" while the node works")
	}
	if status.Blockers == nil {
		status.Blockers = []ds.Blocker{}
	}
	slices.SortStableFunc(status.Blockers, byUrgency)
	d.out.EVE = d.answerEVE()
}

// reportAgent warns of the agent's own troubles, also while nothing waits for them.
func (d *decider) reportAgent() {
	if d.Lost != "" {
		d.warn(about(ds.KindFile, Ref{Name: "stateDir"}), ds.ReasonStateLost, d.Lost, "make any request again that was pending; marks in the cluster are cleaned up")
	}
	if d.rec.Interrupted {
		d.warn(aboutNode(d.self.Name), ds.ReasonUnexpectedBoot, unexpectedBoot, "check the node's power, and ask again if need be")
	}
	if d.Unsaved != "" && !slices.ContainsFunc(d.out.Status.Blockers, func(b ds.Blocker) bool { return b.Reason == ds.ReasonStateUnwritten }) {
		d.reportUnsaved(d.warn)
	}
	if d.rec.Op != nil {
		return
	}
	if cause := d.readFailure(); cause != "" {
		d.warn(about(ds.KindAPI, apiRef()), ds.ReasonReadFailed, cause, "zedkube doctor checks access to the API")
	} else if d.Cluster.SelfSynced && d.self.UID == "" {
		d.warn(aboutNode(d.self.Name), ds.ReasonNodeNotFound, "the cluster has no Node of this name", "correct the key node")
	}
}

// endPhase books the time of the phase that ends.
func (d *decider) endPhase(took time.Duration) {
	times := &d.rec.Op.Times
	if times.Phase == "" {
		return
	}
	i := slices.IndexFunc(times.Past, func(t ds.Timing) bool { return t.Phase == times.Phase })
	if i < 0 {
		i, times.Past = len(times.Past), append(times.Past, ds.Timing{Phase: times.Phase})
	}
	times.Past[i].Seconds = float64(int64(times.Past[i].Seconds*1000)+took.Milliseconds()) / 1000
	times.Phase = ""
}

func byUrgency(a, b ds.Blocker) int {
	order := []ds.Needs{ds.NeedsPerson, ds.NeedsTime, ds.NeedsWork}
	return cmp.Compare(slices.Index(order, a.Needs), slices.Index(order, b.Needs))
}

func mainBlocker(blockers []ds.Blocker) ds.Blocker {
	if len(blockers) == 0 {
		return ds.Blocker{}
	}
	return slices.MinFunc(blockers, byUrgency)
}

func describe(b ds.Blocker) string {
	return fmt.Sprintf("%s %s: %s", b.Kind, Ref{Namespace: b.Namespace, Name: b.Name}, b.Message)
}

// secondAnswerAfter spaces the answers to EVE's two kinds of requester, each of
// which heeds only its own, so that a reader of the file sees both.
const secondAnswerAfter = time.Second

func (d *decider) answerEVE() ds.NodeDrainStatus {
	rec := d.rec
	requests, state := rec.Requests, ds.StateRequested
	switch op := rec.Op; {
	case d.Forced != nil && d.asked(func(r Request) bool { return r.Requester != 0 }):
		return *d.Forced
	case d.out.Status.Phase == ds.Failed:
		if requests, state = rec.Failure.Requests, ds.StateFailedCordon; rec.Failure.Cordoned {
			state = ds.StateFailedDrain
		}
	case rec.Failure != nil && len(requests) == 0:
		return ds.NodeDrainStatus{Status: ds.StateDrainRetrying, RequestedBy: requesters(rec.Failure.Requests)[0]}
	case d.Device.Pending && len(requests) == 0:
		return ds.NodeDrainStatus{Status: ds.StateUnknown, RequestedBy: ds.RequestedByNone}
	case len(requests) == 0 || d.merged() == ds.Rollout:
		// EVE makes no request of its own while the status shows a drain in progress.
		return ds.NodeDrainStatus{Status: ds.StateNotRequested, RequestedBy: ds.RequestedByNone}
	case d.phase == ds.Complete:
		state = ds.StateComplete
	case op != nil && op.Cordoned && op.Outcome == "":
		state = ds.StateDrainRetrying
	}
	by := requesters(requests)
	final := state != ds.StateRequested && state != ds.StateDrainRetrying
	if len(by) > 1 && final && d.lasted(fmt.Sprint("answer/", state), secondAnswerAfter) {
		return ds.NodeDrainStatus{Status: state, RequestedBy: by[1]}
	}
	return ds.NodeDrainStatus{Status: state, RequestedBy: by[0]}
}

// requesters lists whom to answer, in order. It is never empty.
func requesters(requests []Request) (by []ds.Requester) {
	for _, r := range []ds.Requester{ds.RequestedByDeviceOp, ds.RequestedByUpdate, ds.RequestedByNone} {
		if slices.ContainsFunc(requests, func(request Request) bool { return request.Requester == r }) {
			by = append(by, r)
		}
	}
	if len(by) > 0 {
		return by
	}
	if slices.ContainsFunc(requests, func(r Request) bool { return r.Operation == ds.Update }) {
		return []ds.Requester{ds.RequestedByUpdate}
	}
	return []ds.Requester{ds.RequestedByDeviceOp}
}
