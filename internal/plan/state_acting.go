package plan

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// restartGrace is how long a restarted agent waits for an action that its predecessor may have started.
const restartGrace = 2 * time.Second

// acting starts the command in the decision that enters the state, and then follows it.
func (m *machine) acting() (activity, trigger) {
	op := m.record.Op
	a := m.actingActivity()
	urgent, hasDeadline := m.requests().Deadline()
	run := model.Run{Command: op.Action, Operation: op.Kind, PassesInhibitors: hasDeadline}
	version := op.ActionUptime.String()
	attempt := m.lastAttempt(run)
	switch {
	case m.actionStarted:
		a.queue.RunToSuccess(run, version, rule.NoRetry)
	case attempt.Version != version:
		return a, m.afterAgentRestart()
	case attempt.Running:
	case attempt.Succeeded() || attempt.Signalled: // a shutdown kills the command that has started it
		return a, actionDone
	case hasDeadline && !m.clock(stateTimers).Passed(urgent.DueUptime):
		a.queue.RunToSuccess(run, version, rule.MaxBackoff)
		a.verdict.Warn(rule.Named(ds.KindAction, string(run.Command)), ds.ReasonActionFailed, attempt.Err, "it is tried again until the deadline")
	default:
		return a, m.failOperation(fmt.Sprintf("the %s action has failed: %s", run.Command, attempt.Err))
	}
	return a, stay
}

// afterAgentRestart has the action run again. In the same boot that is still one
// reboot, but the gates must be confirmed once more first.
func (m *machine) afterAgentRestart() trigger {
	op := m.record.Op
	switch {
	case !m.clock(stateTimers).Passed(op.ActionUptime + restartGrace):
		return stay
	case op.StoppedWithSite && op.Kind == ds.Shutdown:
		return siteStopped
	}
	return agentRestarted
}

// acted waits for the power to go. A command that has succeeded may have only scheduled that, so
// a node that stays up stays drained too: until it goes, an operator cancels, or drain.timeout has passed.
func (m *machine) acted() (activity, trigger) {
	op := m.record.Op
	a := m.actingActivity()
	clock := m.clock(stateTimers)
	if !m.actionIsOverdue() {
		return a, stay
	}
	if m.ledger.Cancelled { // only a maintenance outlasts that
		return a, failedWhileOut
	}
	command := op.Action
	stillUp := func(after time.Duration) string {
		return fmt.Sprintf("the %s action has run, but the node is still up after %s", command, phrase.Duration(after))
	}
	if limit := max(m.in.Config.ActionTimeout, m.drainTimeout()); clock.Passed(op.ActionUptime + limit) {
		return a, m.failOperation(stillUp(limit))
	}

	message := stillUp(m.in.Config.ActionTimeout) + "; it stays drained, since it may yet go down"
	remedy := "wait, or take the node down by other means"
	if m.ledger.CarriedThrough.Version == "" {
		remedy += fmt.Sprintf("; if you are sure that no %s is pending on it: zedkube cancel", command)
	}
	a.phase = ds.Blocked
	a.verdict.Block(rule.Named(ds.KindAction, string(command)), ds.ReasonActionOverdue, message, remedy)
	if op.Cordoned && !m.self().Tainted {
		a.cordon = setCordon
	}
	if clock.Began(overdueAnnounced{}) {
		a.queue.Announce(model.WarningEvent("DrainBlocked", message))
	}
	return a, stay
}

type overdueAnnounced struct{ rule.Condition }

// actionIsOverdue reports whether the node has outlasted actions.timeout after its action. An operator may cancel then.
func (m *machine) actionIsOverdue() bool {
	return m.isIn(model.Acted) && m.clock(agentTimers).Passed(m.record.Op.ActionUptime+m.in.Config.ActionTimeout)
}

func (m *machine) actingActivity() activity {
	a := m.newActivity(ds.Complete)
	if m.record.Op.Kind == ds.Shutdown {
		a.turn = leavingTurn()
	}
	return a
}
