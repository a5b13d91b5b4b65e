package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// runTimeout keeps the clock of drain.timeout, in every state. It runs while a
// request waits for its answer, unless the activity stops it.
func (m *machine) runTimeout(current activity) {
	op := m.record.Op
	switch {
	case op == nil:
	case !m.requests().Any(request.Unanswered):
		resetTimeout(op)
	case current.stopsTimeout && op.TimeoutRunsSince != 0:
		op.TimeoutUsed += m.now.Up - op.TimeoutRunsSince
		op.TimeoutRunsSince = 0
	case !current.stopsTimeout && op.TimeoutRunsSince == 0:
		op.TimeoutRunsSince = m.now.Up
	}
}

func resetTimeout(op *model.Operation) {
	op.TimeoutUsed = 0
	op.TimeoutRunsSince = 0
}

// startGrace lets an agent that has just started read EVE's config items, which may allow more time.
const startGrace = 5 * time.Second

type agentRunning struct{ rule.Condition }

func (m *machine) timeoutReached() bool {
	op := m.record.Op
	clock := m.clock(agentTimers)
	startedAt := clock.Since(agentRunning{})
	if op == nil || op.TimeoutRunsSince == 0 || m.irrevocable() {
		return false
	}
	deadline := op.TimeoutRunsSince + m.drainTimeout() - op.TimeoutUsed
	return clock.Passed(max(deadline, startedAt+startGrace))
}

func (m *machine) drainTimeout() time.Duration {
	return cmp.Or(m.ledger.Device.Items.DrainTimeout, m.in.Items.DrainTimeout, m.in.Config.DrainTimeout)
}

// failWaitingRequests leaves the requests that have been answered, whose requesters may be acting.
func (m *machine) failWaitingRequests(current activity) {
	message := fmt.Sprintf("not drained within %s: %s", phrase.Duration(m.drainTimeout()), current.verdict.MainBlocker())
	m.failRequests(request.Unanswered, ds.ReasonTimedOut, message)
	m.record.Op.ActionUptime = 0 // an action from before a restart of the agent has come to nothing
	resetTimeout(m.record.Op)
	m.expired = true
}

func (m *machine) failRequests(which func(model.Request) bool, reason ds.Reason, message string) {
	m.failure = message
	m.ledger.Facts = m.ledgerFacts()
	m.ledger.FailAsking(which, reason, message)
	m.clock(agentTimers).WakeSoon() // for an update that is no longer wanted
	m.common.Announce(model.WarningEvent("DrainFailed", message))
}

// longestStepAside bounds the wait between two tries of a drain that stalls.
const longestStepAside = time.Hour

// hasStalled reports whether what has been observed has shown no progress for so long.
func (m *machine) hasStalled(timeout time.Duration) bool {
	return m.memory.progress.Stalled(timeout, m.clock(stallTimers))
}

// stallTrigger looks at every wait of a drain, whichever rule it comes from. A node
// that may be going down stays as it is, and one that cannot read the cluster cannot back out.
func (m *machine) stallTrigger(a activity) trigger {
	if !m.accepts(stalled) || !m.knowsCluster() || m.mayBeActing() || a.aboutToPause {
		return stay
	}
	m.memory.progress = m.memory.progress.Observe(a.verdict)
	if !m.hasStalled(m.in.Config.StallTimeout) || m.irrevocable() {
		return stay
	}
	return stalled
}

// stepAside notes why the drain pauses, and when it is tried again.
func (m *machine) stepAside(last activity) {
	op := m.record.Op
	timeout := m.in.Config.StallTimeout
	count := op.Stall.Count + 1
	delay := stepAsideFor(count, m.facts())
	op.Stall = model.Stall{Count: count, RetryUptime: m.now.Up + delay, RetryAt: m.now.Wall.Add(delay).UTC(), Cures: op.Stall.Cures}
	// The Node is patched after the handlers have run, so their verdict lacks the reason why a cordon fails.
	cause := rule.All(last.verdict, rule.Failure(model.PatchNode{}, m.lastAttempt(model.PatchNode{})))
	if blockers := cause.Blockers(); len(blockers) > 0 {
		op.Stall.Blocker = blockers[0]
		op.Stall.Obstacle = drain.ObstacleOf(m.gateFacts(gateTimers), blockers[0])
	}
	message := fmt.Sprintf("no progress for %s, so the node goes back to work and tries again in %s: %s",
		phrase.Duration(timeout), phrase.Duration(delay), cause.MainBlocker())
	op.Audit.Stalls = append(op.Audit.Stalls, model.PastStall{At: m.now.Wall.UTC(), Reason: op.Stall.Blocker.Reason, Message: phrase.Clip(cause.MainBlocker())})
	m.common.Announce(model.WarningEvent("DrainStalled", message))
}

type (
	obstacleStands   struct{ rule.Condition }
	obstacleOutlasts struct{ rule.Condition }
)

// noticeCure brings the next try forward once what the drain has stalled on is out of the way, or has changed.
//
// Going back to work can look like a cure, as when a budget recovers because its pod may return here. So each time that
// a drain stalls again after a cure, the obstacle must first stand for twice as long before its going counts.
func (m *machine) noticeCure() {
	if !m.hasSteppedAside() || m.record.Op.Stall.Obstacle == (model.Obstacle{}) {
		return
	}
	stall := &m.record.Op.Stall
	f := m.gateFacts(gateTimers)
	obstacle := drain.ObstacleOf(f, stall.Blocker)
	stands := obstacle.Blocks || obstacle == stall.Obstacle
	hasLasted := stands && f.Clock.Lasted(obstacleStands{}, stepAsideFor(stall.Cures, f))
	isCredible := stall.Cures == 0 || f.Clock.Latch(obstacleOutlasts{}, hasLasted)
	if !stands && isCredible {
		stall.Cures++
		m.retryNow()
	}
}

func stepAsideFor(times int, f rule.Facts) time.Duration {
	first := f.Limits().StepAside
	return rule.Backoff(times, first, max(first, longestStepAside))
}

// hasSteppedAside reports whether the drain waits for its next try.
func (m *machine) hasSteppedAside() bool {
	op := m.record.Op
	return op != nil && op.Outcome == "" && op.Stall.RetryUptime > m.now.Up
}

// retryNow ends the wait after a stall, since an operator, a new request or an override may have brought the cure.
func (m *machine) retryNow() {
	if m.hasSteppedAside() {
		m.record.Op.Stall.RetryUptime = m.now.Up
		m.record.Op.Stall.RetryAt = m.now.Wall.UTC()
	}
}
