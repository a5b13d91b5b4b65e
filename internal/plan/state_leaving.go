package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// leaving orders the power-off of a site that has been confirmed as stopped.
func (m *machine) leaving() (activity, trigger) {
	if a, t := m.recheckSite(); t != stay {
		return a, t
	}
	a := m.leavingActivity()
	a.verdict.Add(turn.PowerOffOrder(m.facts()))
	if a.verdict.IsOpen() && m.requests().Any(func(r model.Request) bool { return !request.Answered(r) && !r.Kind.Traits().KeepsOut }) {
		a.verdict.Add(m.confirmPowerOff(a.queue))
	}
	if !a.verdict.IsOpen() {
		return a, stay
	}
	return m.actOrAnswer(a)
}

// recheckSite returns stay while the site is still stopped. The Nodes and the Lease
// are enough for that, since other resources may have stopped with the pods that
// serve them. But if everything can still be read, it must show this node empty.
func (m *machine) recheckSite() (activity, trigger) {
	switch {
	case !m.requests().StaysDown():
		return activity{}, siteResumed
	case !turn.AllPeersStop(m.facts()) && isParked(m.facts()) && m.requests().KeepsPower() && m.self().Unschedulable:
		return activity{}, stay // it takes nothing from the peers that come back
	case !turn.AllPeersStop(m.facts()):
		return activity{}, siteResumed
	case !m.knowsCluster():
		return activity{}, stay
	case m.ledger.Arrived:
		return activity{}, requestJoined
	}
	a, _, t := m.recheck()
	return a, t
}

// confirmPowerOff is open on a fresh read, or once no API server has answered that read for a while.
func (m *machine) confirmPowerOff(q *rule.Queue) rule.Verdict {
	v := m.mayAnswer()
	if !v.IsOpen() {
		return v
	}
	lastRead := m.lastAttempt(model.Confirm{})
	scope := model.ScopeNodes
	if m.knowsCluster() && !lastRead.Failed() {
		scope = model.ScopeGates
	}
	v = q.Confirm(scope)
	noReply := lastRead.Version == q.AwaitedRead && lastRead.Unreachable
	if m.siteHasTakenAPI(noReply) {
		return rule.Open()
	}
	return v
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

type apiGone struct{ rule.Condition }

// siteHasTakenAPI times how long the API has been unreachable. The peers power off
// as soon as every node is ready for that, and may take the API with them before this
// node has seen so. Nothing runs any more, so it is safe to follow. A server that
// answers, even with an error, shows that this is not what has happened.
func (m *machine) siteHasTakenAPI(unreachable bool) bool {
	clock := m.clock(stateTimers)
	return unreachable && clock.Lasted(apiGone{}, apiGoneAfter) && !m.hostNeedsPreparation()
}

// leavingWithoutAPI stands in for leaving once the site has taken the API.
func (m *machine) leavingWithoutAPI() (activity, trigger) {
	a := m.leavingActivity()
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
