package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/timer"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// leaving orders the power-off of a site that has been confirmed as stopped. It
// goes by the Nodes and the Lease alone, since other resources may have stopped with the pods that serve them.
func (m *machine) leaving() (activity, trigger) {
	a := m.leavingActivity()
	f := m.facts()
	if !m.requests().StaysDown() || !gate.AllPeersStop(f) {
		return a, siteResumed
	}
	a.verdict.Add(gate.PowerOffOrder(f))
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

	fresh := a.queue.Confirm(model.ScopeNodes)
	read := m.lastAttempt(model.Confirm{})
	noReply := read.Version == a.queue.AwaitedRead && read.Unreachable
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
	a.verdict.Add(m.mayAnswer())
	if !a.verdict.IsOpen() {
		return a, stay
	}
	return m.actOrAnswer(a)
}
