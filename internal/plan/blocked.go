package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// pauseAfter keeps a flicker between two watches from undoing a drain.
const pauseAfter = 3 * time.Second

type blockedInMidDrain struct{ rule.Condition }

// awaitGates waits for the gates, and moves nothing. A drain that has begun pauses,
// so that a node that cannot go neither holds the turn nor withholds its capacity.
func (m *machine) awaitGates(a activity, report drain.Report) (activity, trigger) {
	readiness := report.Readiness()
	switch readiness {
	case drain.Blocked:
		a.phase = ds.Blocked
	case drain.NoRoom:
		a.phase = ds.WaitingForTurn
	default:
		return a, stay
	}

	undisturbed := m.isIn(model.Waiting) && !m.mustRestore()
	switch {
	case undisturbed:
		a.turn.state = placeInQueue(readiness)
		announced := m.record.Op.Stall.RetryUptime > m.now.Up // as a stall
		if readiness == drain.Blocked && !announced {
			m.announceBlocked(a)
		}
	case m.mayBeActing() || m.irrevocable(): // no workload may come back to a node that may go down
		if m.record.Op.Cordoned {
			a.cordon = m.cordonOrTaint(report.Mode)
		}
	case m.clock(stateTimers).Lasted(blockedInMidDrain{}, pauseAfter):
		return a, blocked
	default:
		a.aboutToPause = true
	}
	return a, stay
}

// placeInQueue lets other nodes pass one that is blocked.
func placeInQueue(readiness drain.Readiness) model.TurnState {
	if readiness == drain.NoRoom {
		return model.TurnWaiting
	}
	return model.TurnBlocked
}

// announceAfter spares people the news of a blocker that clears at once.
const announceAfter = 5 * time.Second

type (
	blockedBeforeDrain struct{ rule.Condition }
	blockedAnnounced   struct{ rule.Condition }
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
