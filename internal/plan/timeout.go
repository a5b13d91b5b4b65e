package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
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
