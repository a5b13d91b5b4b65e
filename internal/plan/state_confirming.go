package plan

import (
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
	case m.requests().Lead().Kind == model.KindMaintenance:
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
