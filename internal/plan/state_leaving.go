package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/timer"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// leaving orders the power-off of a site that has been confirmed as stopped. The
// Nodes and the Lease are enough for that, since other resources may have stopped
// with the pods that serve them. But what can still be read must show the node empty.
func (m *machine) leaving() (activity, trigger) {
	a := m.leavingActivity()
	if !m.requests().StaysDown() || !gate.AllPeersStop(m.facts()) {
		return a, siteResumed
	}
	if m.knowsCluster() {
		if m.intake.Arrived {
			return a, requestJoined
		}
		if rechecked, _, t := m.recheck(); t != stay {
			return rechecked, t
		}
	}
	a.verdict.Add(gate.PowerOffOrder(m.facts()))
	if !a.verdict.IsOpen() {
		return a, stay
	}
	if !m.requests().Any(request.Unanswered) {
		return m.actOrAnswer(a)
	}
	a.verdict.Add(m.mayAnswer())
	if !a.verdict.IsOpen() {
		return a, stay
	}

	lastRead := m.lastAttempt(model.Confirm{})
	scope := model.ScopeNodes
	if m.knowsCluster() && !lastRead.Failed() {
		scope = model.ScopeGates
	}
	fresh := a.queue.Confirm(scope)
	noReply := lastRead.Version == a.queue.AwaitedRead && lastRead.Unreachable
	if fresh.IsOpen() || m.siteHasTakenAPI(noReply) {
		return m.actOrAnswer(a)
	}
	a.verdict.Add(fresh)
	return a, stay
}

func (m *machine) leavingActivity() activity {
	a := m.newActivity(ds.Confirming)
	a.turn = leavingTurn()
	return a
}

func leavingTurn() turnChange { return turnChange{state: model.TurnLeaving, shutdown: true} }

// apiGoneAfter is how long no API server must answer before a node of a stopped
// site concludes that the others have powered off.
const apiGoneAfter = 5 * time.Second

type apiGone struct{ timer.Key }

// siteHasTakenAPI covers a peer that sees the last node's word first, and takes
// the API away as it powers off. Nothing runs any more, so it is safe to follow.
// A server that answers, even with an error, shows that this is not what has happened.
func (m *machine) siteHasTakenAPI(unreachable bool) bool {
	clock := m.clock(stateTimers)
	return unreachable && clock.Lasted(apiGone{}, apiGoneAfter) && !m.hostNeedsPreparation()
}

func (m *machine) powerOffWithSite(a activity) (activity, trigger) {
	if !m.requests().StaysDown() { // a reboot has been asked for since, which no peer waits for
		holds := m.hostHolds()
		a.verdict.Add(holds)
		a.stopsTimeout = holds.IsClosed()
	}
	a.verdict.Add(m.mayAnswer())
	if !a.verdict.IsOpen() {
		return a, stay
	}
	return m.actOrAnswer(a)
}
