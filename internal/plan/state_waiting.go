package plan

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// waiting checks every gate without disturbing anything, and then takes the turn.
func (m *machine) waiting() (activity, trigger) {
	a, report := m.assess()
	m.noteFullCheck(report)
	switch {
	case m.isFarBack():
		return a, farBack
	case report.Readiness() != drain.Clear:
		return m.awaitGates(a, report)
	case m.copyFailure().IsClosed():
		a.phase = ds.Blocked
		a.turn.state = model.TurnBlocked
		a.verdict.Add(m.copyFailure())
		return a, stay
	case !m.hasTurn():
		return m.takeTurn(a)
	}
	return a, turnTaken
}

// assess evaluates the gates for a node on its way out, and begins the activity from what they say.
func (m *machine) assess() (activity, drain.Report) {
	a := m.newActivity(ds.Checking)
	report := m.checkGates(a.queue)
	a.verdict = report.Verdict()
	a.work = report.Work
	a.stopsTimeout = report.StopsTimeout()
	a.turn.shutdown = m.joinsSiteShutdown(report)
	return a, report
}

// joinsSiteShutdown is false for a node on hold, for which its peers must not wait with everything stopped.
func (m *machine) joinsSiteShutdown(report drain.Report) bool {
	return m.requests().StaysDown() && report.Holds.IsOpen()
}

func (m *machine) takeTurn(a activity) (activity, trigger) {
	a.phase = ds.WaitingForTurn
	a.turn.state = model.TurnHolding
	a.verdict.InProgress(rule.About(ds.KindLease, m.cluster.Lease.Ref), ds.ReasonQueued, "taking the turn")
	return a, stay
}
