package plan

import (
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/hold"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// confirming lets the node go only on a fresh read, since a watch can fall silent without a word.
func (m *machine) confirming() (activity, trigger) {
	a, report, t := m.recheck()
	if t != stay {
		return a, t
	}
	if m.needsPreparation() { // a request has come that needs it
		return a, gateClosed
	}
	a.verdict.Add(m.mayAnswer())
	if m.requests().Any(request.Unanswered) {
		a.verdict.Add(m.awaitCopy())
	}
	if a.verdict.IsOpen() && m.record.Op.Kind == ds.Shutdown {
		a.poweringOff = true
		a.verdict.Add(m.awaitEarlySuccess())
	}
	if !a.verdict.IsOpen() {
		return a, stay
	}
	a.verdict.Add(a.queue.Confirm(m.scopeOfLastRead()))
	switch {
	case !a.verdict.IsOpen():
		return a, stay
	case report.Mode == rule.SiteShutdown:
		return a, siteStopped
	case m.powerCommand() != "":
		return a, actionDue
	case m.requests().Lead().IsMaintenance():
		return a, keptOut
	}
	return a, confirmed
}

// drained says Complete for as long as the watches show every gate open.
func (m *machine) drained() (activity, trigger) {
	a, _, t := m.recheck()
	if t != stay {
		return a, t
	}
	if m.retirementIsDone() {
		return a, retired
	}
	a.phase = ds.Complete
	if m.requests().StaysDown() {
		a.turn = leavingTurn()
	}
	return a, stay
}

// mayAnswer is what Complete and the action need beside a drained node.
func (m *machine) mayAnswer() rule.Verdict {
	v := m.awaitLiftedGuard()
	v.Add(hold.RecordWritable(m.facts()))
	if m.ledger.Arrived {
		// EVE acts when its status changes from "in progress" to Complete, so it must see both.
		v.InProgress(rule.Node(m.self().Name), ds.ReasonReading, "taking up a new request")
		m.clock(agentTimers).WakeSoon()
	}
	return v
}

// actOrAnswer ends Leaving, Skipping and Hurrying. With no command to run, they answer the requests and stay.
func (m *machine) actOrAnswer(a activity) (activity, trigger) {
	if m.powerCommand() != "" {
		return a, actionDue
	}
	m.answerRequests(a)
	a.phase = ds.Complete
	return a, stay
}

// staysOut reports whether the node has been drained for a maintenance or a retirement that still stands.
func (m *machine) staysOut() bool { return m.requests().Any(request.KeepsOut) }

func (m *machine) isInMaintenance() bool {
	return m.requests().Any(func(r model.Request) bool { return r.Kind.Traits().IsMaintenance() && request.Answered(r) })
}

// drainIsOrdinary is false if the drain was skipped, or has only stopped things. That will not do for a node that is to stay out.
func (m *machine) drainIsOrdinary() bool {
	op := m.record.Op
	return !m.isIn(model.Skipping) && !op.StoppedWithSite && !op.BeganWithSite
}

// stayOutAfterBoot carries the operation over into the new boot, whose uptimes start again.
func (m *machine) stayOutAfterBoot(activity) {
	op := m.record.Op
	m.noteBoot()
	op.Times.Up = m.now.Up
	op.Times.Since = m.now.Wall.UTC()
	m.forgetAction(activity{})
	op.Stall = model.Stall{}
	op.StorageDown = true
	resetTimeout(op)
}

// failOperation ends the requests that a failed command was for. A maintenance goes on.
func (m *machine) failOperation(message string) trigger {
	m.failRequests(func(r model.Request) bool { return !request.KeepsOut(r) }, ds.ReasonActionFailed, message)
	if m.staysOut() {
		return failedWhileOut
	}
	return failed
}

func (m *machine) forgetAction(activity) {
	op := m.record.Op
	op.ActionUptime = 0
	op.Skipped = ""
	op.RebootStarted = false
}

// retireAfter lets the requester see Complete, before the operation ends.
const retireAfter = time.Second

type retirementShown struct{ rule.Condition }

// scopeOfLastRead adds what only a retirement can lose, such as a local volume that has just been made.
func (m *machine) scopeOfLastRead() model.Scope {
	if m.requests().Demand().Retires {
		return model.ScopeAll
	}
	return model.ScopeGates
}

func (m *machine) retirementIsDone() bool {
	return m.requests().Demand().Retires && m.record.Op.Kind == ds.Drain && m.clock(stateTimers).Lasted(retirementShown{}, retireAfter)
}

// endAsRetired keeps the cordon and Longhorn's eviction for good. The way back only removes the agent's marks.
func (m *machine) endAsRetired(activity) {
	op := m.record.Op
	op.Retired = true
	m.ledger.StaysCordoned = true
	op.StorageEvicted = false
	op.OwesBackOut = false
	op.Baseline = model.Baseline{Wait: model.WaitWaived}
	for _, r := range m.ledger.Where(request.KeepsOut) {
		m.ledger.Close(r, ds.CodeSucceeded, "", "")
	}
	message := "the node stays cordoned, and can be deleted once it has left any quorum group and is stopped"
	if left := m.volumesWithReplicasHere(); len(left) > 0 {
		message += "; these volumes still have a replica on its disks, and are left with one fewer: " + strings.Join(left, ", ")
	}
	m.setOutcome(model.Succeeded, message)
}

func (m *machine) volumesWithReplicasHere() (names []string) {
	for _, volume := range m.cluster.Longhorn.Volumes {
		if volume.HasReplicaOn(m.self().Name) {
			names = append(names, volume.Name)
		}
	}
	return names
}

// The Versions of the SetGuard step.
const (
	armed  = "armed"
	lifted = "lifted"
)

// setGuard makes the guard against local reboots follow the state. Its verdict has only warnings.
func (m *machine) setGuard() rule.Verdict {
	v := rule.Open()
	if !m.in.Config.Guard {
		return v
	}
	var attempt model.Attempt
	wanted := armed
	if m.traits().drainIsOver || m.update().State == model.UpdateRebooting {
		wanted = lifted
		attempt = m.common.RunToSuccess(model.SetGuard{}, lifted, time.Minute)
	} else { // again and again, since a part of the guard may be removed or may die
		attempt = m.common.Poll(model.SetGuard{Armed: true}, armed, time.Minute)
	}
	if attempt.Failed() {
		v.Warn(rule.Named(ds.KindAction, "guard"), ds.ReasonActionFailed, "the guard is not "+wanted+": "+attempt.Err, "check the key guard, and D-Bus")
	}
	return v
}

// awaitLiftedGuard is open once a reboot would be let through.
func (m *machine) awaitLiftedGuard() rule.Verdict {
	attempt := m.lastAttempt(model.SetGuard{})
	if !m.in.Config.Guard || attempt.Version == lifted && attempt.Succeeded() {
		return rule.Open()
	}
	return rule.Working(rule.Named(ds.KindAction, "guard"), ds.ReasonActionRunning, "lifting the guard against reboots")
}
