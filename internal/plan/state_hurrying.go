package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Each of these takes the given share of a deadline, but no more than the time beside it.
const (
	// Without the API nothing can be stopped, so only this long is spent on waiting for it.
	longestWaitForAPI = time.Minute // a half
	// The peers get this long to say that they shut down too.
	longestWaitForPeers = 15 * time.Second // a quarter
)

type (
	hurryBegan      struct{ rule.Condition }
	hurryingBlindly struct{ rule.Condition }
)

// deadlineTrigger starts the hurry from any state, unless the node is powering off already.
func (m *machine) deadlineTrigger() trigger {
	poweringOff := m.isIn(model.Acting, model.Acted) && m.record.Op.Kind == ds.Shutdown
	switch hasDeadline := m.requests().Any(request.HasDeadline); {
	case hasDeadline && !poweringOff:
		return deadlineSet
	case !hasDeadline && len(m.requests()) > 0:
		return deadlineLifted
	}
	return stay
}

// hurrying stops what it can in the time that there is, and then powers off whatever is left.
func (m *machine) hurrying() (activity, trigger) {
	r, _ := m.requests().Deadline()
	a := m.newActivity(ds.Checking)
	if m.knowsCluster() {
		a = m.stopEverything(a, r.Deadline)
	} else {
		a.verdict.Add(m.awaitAPIBriefly(r.Deadline))
	}
	a.stopsTimeout = true
	a.verdict.Add(awaitLiftedGuard(m.facts()))
	if a.verdict.IsOpen() {
		a.phase = ds.Confirming
		a.poweringOff = true
		a.verdict.Add(m.awaitEarlySuccess())
	}

	lastMoment := r.DueUptime - model.ShutdownReserve(r.Deadline)
	timeIsUp := m.clock(stateTimers).Passed(lastMoment)
	a.poweringOff = a.poweringOff || m.clock(stateTimers).Passed(lastMoment-time.Second)
	if !a.verdict.IsOpen() && !timeIsUp && !request.Answered(r) {
		return a, stay
	}
	switch {
	case request.Answered(r):
	case !m.knowsCluster() && !m.memory.stoppedInHurry:
		m.record.Op.Skipped = "nothing was stopped before the deadline, because the API could not be read"
	case !a.verdict.IsOpen():
		m.record.Op.Skipped = phrase.Clip("the deadline has come, and this was left: " + a.verdict.MainBlocker())
		m.common.Announce(model.WarningEvent("DeadlineReached", m.record.Op.Skipped))
	}
	return m.actOrAnswer(a)
}

func (m *machine) stopEverything(a activity, deadline time.Duration) activity {
	op := m.record.Op
	f := m.gateFacts(gateTimers)
	report := drain.CheckForDeadline(f)
	report.Work.QueueReads(a.queue, m.record.Op.ID)
	a.work = report.Work
	a.cordon = cordonOrTaint(m.facts(), report.Mode)
	a.turn = turnChange{state: model.TurnHolding, shutdown: true}
	if !op.Cordoned {
		m.noteCordon()
	}

	progress := drain.Hurry(m.timedFacts(drainTimers), report, a.queue)
	a.phase, a.verdict, *op = progress.Phase, progress.Verdict, progress.Op
	waitedForPeers := m.clock(stateTimers).Lasted(hurryBegan{}, min(deadline/4, longestWaitForPeers))
	if !a.verdict.IsOpen() {
		return a
	}
	a.turn.state = model.TurnStopped
	a.verdict.Add(turn.PeersStopped(f))
	if !waitedForPeers {
		a.verdict.Add(turn.PeersJoined(f))
	}
	if a.verdict.IsOpen() {
		a.turn = leavingTurn()
		a.verdict.Add(turn.PowerOffOrder(f))
	}
	m.memory.stoppedInHurry = true
	return a
}

// awaitAPIBriefly is soon open if the node has stopped already, since its peers may have taken the API with them.
func (m *machine) awaitAPIBriefly(deadline time.Duration) rule.Verdict {
	limit := min(deadline/2, longestWaitForAPI)
	if m.memory.stoppedInHurry {
		limit = min(limit, apiGoneAfter)
	}
	if !m.clock(stateTimers).Lasted(hurryingBlindly{}, limit) {
		return m.whyUnreadable()
	}
	return rule.Open()
}

// beginHurry turns the operation into the shutdown, whatever it has done so far.
func (m *machine) beginHurry(last activity) {
	if m.isReturning() {
		m.takeOver(last)
	}
	op := m.record.Op
	op.RebootStarted = op.RebootStarted || m.isIn(model.Acting, model.Acted) || m.update().State == model.UpdateRebooting
	op.Kind = ds.Shutdown
	op.StoppedWithSite = true
	op.ActionUptime = 0
	op.Stall = model.Stall{}
	m.memory.stoppedInHurry = false
}

// endHurry leaves the other requests to an ordinary drain, whose gates pause it if the node has no right to its turn.
func (m *machine) endHurry(activity) {
	m.record.Op.StoppedWithSite = false
	m.record.Op.Skipped = ""
}
