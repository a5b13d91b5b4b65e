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
	scope := model.ScopeGates
	if m.requests().Demand().Retires { // it alone can lose such things as a local volume that has just been made
		scope = model.ScopeAll
	}
	a.verdict.Add(a.queue.Confirm(scope))
	switch {
	case !a.verdict.IsOpen():
		return a, stay
	case report.Mode == rule.SiteShutdown:
		return a, siteStopped
	case m.requests().Action(m.in.Config) != "":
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
	if m.requests().Demand().Retires && m.record.Op.Kind == ds.Drain && m.clock(stateTimers).Lasted(retirementShown{}, retireAfter) {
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
	v := awaitLiftedGuard(m.facts())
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
	if m.requests().Action(m.in.Config) != "" {
		return a, actionDue
	}
	m.answerRequests(a)
	a.phase = ds.Complete
	return a, stay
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
	if m.requests().Any(request.KeepsOut) {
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
	if left := volumesWithReplicasHere(m.cluster); len(left) > 0 {
		message += "; these volumes still have a replica on its disks, and are left with one fewer: " + strings.Join(left, ", ")
	}
	m.setOutcome(model.Succeeded, message)
}

func volumesWithReplicasHere(c model.Cluster) (names []string) {
	for _, volume := range c.Longhorn.Volumes {
		if volume.HasReplicaOn(c.Self.Name) {
			names = append(names, volume.Name)
		}
	}
	return names
}
