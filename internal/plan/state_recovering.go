package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/health"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file is the last part of the way back: the wait for what worked before, and what follows if that stays away.

// shutdownPatience is how long a shutdown waits behind a way back that shows no progress. It would only stop again what that starts.
const shutdownPatience = 10 * time.Second

type turnGivenUp struct{ rule.Condition }

// awaitReturn keeps the turn of a node that is up, until the way back stalls. What is left to undo is then tried for ever.
func (m *machine) awaitReturn(a activity, progress drain.Return) (activity, trigger) {
	op := m.record.Op
	leavesVMOff := len(workload.StillNotStarted(*op, m.cluster.KubeVirt)) > 0
	isAway := progress.Away != drain.NothingAway
	hasStalled := m.hasStalled(m.in.Config.StallTimeout) || isAway && leavesVMOff || op.Baseline.Wait == model.WaitOverdue
	givesUp := hasStalled && isAway && op.Baseline.Wait == model.WaitOpen
	if givesUp {
		m.giveUpWaiting(a, progress.Away)
	}
	if progress.Task > drain.AwaitRecovery {
		m.ledger.ReleasePeers()
	}
	if hasStalled && op.Outcome == model.Failed {
		a.trouble = op.Message
	}
	switch {
	case hasStalled:
		a.turn = turnChange{remove: true}
		if m.clock(stateTimers).Began(turnGivenUp{}) && m.ownTurn().Held() {
			m.common.Announce(model.WarningEvent("RecoveryStalled", "the turn is released, although this has made no progress: "+a.verdict.MainBlocker()))
		}
	case progress.Task <= drain.AwaitRecovery:
		keepTurn(m.record.Op, &a)
	}
	a.stalled = hasStalled || m.requests().Demand().RollsBack || m.shutdownCannotWait(progress)
	if givesUp { // that is published before another request takes over
		return a, stay
	}
	return m.considerNextOperation(a)
}

// keepTurn also writes a turn again that has gone with a deleted Lease, since the peers would take the node for one that is back.
func keepTurn(op *model.Operation, a *activity) {
	if op.Cordoned && op.Baseline.Wait == model.WaitOpen {
		a.turn = turnChange{state: model.TurnReturning}
	}
}

// shutdownCannotWait lets a shutdown take over, since that may be the last thing that the battery allows.
func (m *machine) shutdownCannotWait(progress drain.Return) bool {
	return m.requests().StaysDown() && (progress.Task == drain.AwaitRecovery || m.hasStalled(shutdownPatience))
}

// giveUpWaiting fails the operation, and holds the peers in place of its turn.
// What has a cause of its own is only named: it was never seen to work, or it lacks a node that is down or that an administrator has cordoned.
func (m *machine) giveUpWaiting(a activity, away drain.Away) {
	op := m.record.Op
	m.clock(agentTimers).WakeSoon()
	if away == drain.OthersAway && (!op.Baseline.IsNoted() || m.self().Unschedulable || health.PeerIsDown(m.facts())) {
		qualifySuccess(m.record.Op, a)
		op.Baseline.Wait = model.WaitWaived
		return
	}
	op.Baseline.Wait = model.WaitOverdue
	m.ledger.HoldPeers(a.verdict.MainBlocker())
	if op.Outcome == model.Succeeded || op.Outcome == model.Interrupted {
		m.setOutcome(model.Failed, "the node is at work, but this has not come back: "+a.verdict.MainBlocker())
		op.Reason = ds.ReasonNotBack
	}
	if op.Outcome == model.Failed { // the history does not wait for the return, which may never come
		m.summarize()
	}
}

// qualifySuccess has the outcome name the first thing that is no longer waited for.
func qualifySuccess(op *model.Operation, a activity) {
	if op.Outcome == model.Succeeded && op.Message == "" && a.atWork {
		op.Message = phrase.Clip("the node is at work, but this has not been seen to come back: " + a.verdict.MainBlocker())
	}
}

// prove is the second step of a trial. It has no limit while it makes progress, since a rebuild may take hours.
func (m *machine) prove(a activity, progress drain.Return) (activity, trigger) {
	a.phase = ds.OnTrial
	keepTurn(m.record.Op, &a)
	hasStalled := m.hasStalled(m.in.Config.TrialTimeout)
	switch {
	case progress.Task > drain.AwaitRecovery, hasStalled && progress.Away == drain.OthersAway:
		read := a.queue.Confirm(model.ScopeGates) // a watch may be late in showing what has broken
		if read.IsOpen() {
			m.updater.PassAtWork()
			read.InProgress(rule.Named(ds.KindAction, string(model.RunConfirm)), ds.ReasonActionRunning, "the trial is over")
		}
		a.verdict.Add(read)
	case hasStalled:
		m.updater.FailAtWork(a.verdict.MainBlocker())
		m.takeResults()
		m.giveUpWaiting(a, drain.OwnAway)
	default:
		a.verdict.Warn(rule.Named(ds.KindAction, "trial"), ds.ReasonOnTrial, m.update().Running.Version+
			" is on trial until all is back; it fails if that makes no progress for "+phrase.Duration(m.in.Config.TrialTimeout), "wait")
		a.stalled = m.shutdownCannotWait(progress)
		a, t := m.considerNextOperation(a)
		a.stopsTimeout = true
		return a, t
	}
	return a, stay
}
