package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// idle looks for marks that no operation accounts for: the record was lost, or a
// write has landed after its operation ended.
func (m *machine) idle() (activity, event) {
	a := m.newActivity(ds.Idle)
	if m.finished != nil {
		m.clock(agentTimers).WakeSoon()
		return a, stay
	}
	if m.identity == gate.NodeOwn && (m.inLease() || m.self().CordonedByAgent()) {
		return a, marksFound
	}
	return a, stay
}

// waiting checks every gate without disturbing anything, and then takes the turn.
func (m *machine) waiting() (activity, event) {
	a, report := m.assess()
	switch {
	case report.Standing() != gate.Clear:
		return m.standBy(a, report)
	case !m.hasTurn():
		return m.takeTurn(a)
	}
	return a, turnTaken
}

// assess evaluates the gates for a node on its way out, and begins the activity from what they say.
func (m *machine) assess() (activity, gate.Report) {
	a := m.newActivity(ds.Checking)
	report := m.checkGates(a.queue)
	if report.Mode == gate.ToPeers {
		m.record.Op.Site = false
	}
	a.verdict = report.Verdict()
	a.work = report.Work
	a.excused = report.ExcusesWait()
	a.turn.shutdown = m.requests().StaysDown() && report.Holds.IsOpen()
	return a, report
}

func (m *machine) takeTurn(a activity) (activity, event) {
	a.phase = ds.WaitingForTurn
	a.turn.state = model.TurnHolding
	a.verdict.Work(verdict.About(ds.KindLease, m.cluster.Lease.Ref), ds.ReasonQueued, "taking the turn")
	return a, stay
}

// pauseAfter keeps a flicker between two watches from undoing a drain.
const pauseAfter = 3 * time.Second

type blockedInMidDrain struct{ timer.Key }

// standBy waits for the gates, and moves nothing. A drain that has begun pauses,
// so that a node that cannot go neither holds the turn nor withholds its capacity.
func (m *machine) standBy(a activity, report gate.Report) (activity, event) {
	standing := report.Standing()
	switch standing {
	case gate.Blocked:
		a.phase = ds.Blocked
	case gate.NoRoom:
		a.phase = ds.WaitingForTurn
	default:
		return a, stay
	}

	undisturbed := m.isIn(model.Waiting) && !m.self().CordonedByAgent()
	switch {
	case undisturbed:
		a.turn.state = placeInQueue(standing)
		if standing == gate.Blocked {
			m.announceBlocked(a)
		}
	case m.mayBeActing() || m.committed(): // no workload may come back to a node that may go down
		if m.record.Op.Cordoned {
			a.cordon = setCordon
		}
	case m.clock(stateTimers).Lasted(blockedInMidDrain{}, pauseAfter):
		return a, blocked
	}
	return a, stay
}

// placeInQueue lets other nodes pass one that is blocked.
func placeInQueue(standing gate.Standing) model.TurnState {
	if standing == gate.NoRoom {
		return model.TurnWaiting
	}
	return model.TurnBlocked
}

// announceAfter spares people the news of a blocker that clears at once.
const announceAfter = 5 * time.Second

type (
	blockedBeforeDrain struct{ timer.Key }
	blockedAnnounced   struct{ timer.Key }
)

func (m *machine) announceBlocked(a activity) {
	clock := m.clock(stateTimers)
	if !clock.Lasted(blockedBeforeDrain{}, announceAfter) {
		return
	}
	if clock.Began(blockedAnnounced{}) {
		a.queue.Announce(model.WarningEvent("DrainBlocked", a.verdict.MainBlocker()))
	}
}
