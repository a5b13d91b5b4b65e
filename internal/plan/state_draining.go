package plan

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// draining empties the node. Every gate is checked at every decision, since any may close at any time.
func (m *machine) draining() (activity, trigger) {
	a, report := m.assess()
	if report.Mode == rule.ToPeers { // some peer is at work again
		m.record.Op.StoppedWithSite = false
		m.record.Op.BeganWithSite = false
	}
	switch {
	case report.Mode == rule.Restart && isParked(m.facts()):
		return m.leaveParking(a, report)
	case report.Readiness() != drain.Clear:
		return m.awaitGates(a, report)
	case !m.hasTurn():
		return m.takeTurn(a)
	}

	a, *m.record.Op = m.advanceDrain(a, report)
	if a.cordon != leaveCordon && !m.record.Op.Cordoned {
		m.noteCordon()
	}
	if report.Mode == rule.SiteShutdown {
		m.record.Op.BeganWithSite = true
	}
	switch {
	case !a.verdict.IsOpen():
		return a, stay
	case !m.needsPreparation():
		return a, ready
	}

	// Preparation cannot be undone and takes time, so the gates are confirmed both before and after it.
	a.phase = ds.Confirming
	a.verdict.Add(a.queue.Confirm(model.ScopeGates))
	if !a.verdict.IsOpen() {
		return a, stay
	}
	return a, preparationDue
}

// advanceDrain adds the drain's next steps to the activity. Its verdict is then open if the node is empty.
func (m *machine) advanceDrain(a activity, report drain.Report) (activity, model.Operation) {
	progress := drain.Advance(m.timedFacts(drainTimers), report, a.queue)
	a.phase = progress.Phase
	a.verdict = progress.Verdict
	a.turn.state = model.TurnHolding
	if progress.Stopped {
		a.turn.state = model.TurnStopped
	}
	a.leaveBalancers = progress.LeaveBalancers
	if progress.Cordon {
		a.cordon = cordonOrTaint(m.facts(), report.Mode)
	}
	return a, progress.Op
}

func (m *machine) noteCordon() {
	op := m.record.Op
	op.Cordoned = true
	op.VirtWasDown = m.self().Labels[model.VirtSchedulableLabel] != "true"
	message := "draining for " + m.requests().Purpose(*m.record.Op)
	for _, r := range m.requests() {
		if detail := request.Detail(r); detail != "" {
			message += " (" + detail + ")"
		}
	}
	m.common.Announce(model.NormalEvent("DrainStarted", message))
}

// recheck is how each state after Draining begins: it goes through the gates and
// the drain again. It returns stay only if the node is still empty.
func (m *machine) recheck() (activity, drain.Report, trigger) {
	a, report := m.assess()
	readiness := report.Readiness()
	switch {
	case readiness == drain.Unknown:
		return a, report, unreadable
	case readiness != drain.Clear || !m.hasTurn():
		return a, report, gateClosed
	}
	// If there is work to do, Draining will do it and record it.
	a, _ = m.advanceDrain(a, report)
	if !a.verdict.IsOpen() {
		return a, report, gateClosed
	}
	a.phase = ds.Confirming
	return a, report, stay
}

// needsPreparation reports whether something must run between the drain and Complete.
func (m *machine) needsPreparation() bool {
	return m.hostNeedsPreparation() || m.record.Op.Kind == ds.Rollout || len(workload.DueDrivers(m.facts())) > 0
}

func (m *machine) hostNeedsPreparation() bool {
	op := m.record.Op
	return op.HookDue(model.RunBeforeAction, m.in.Config) || op.Kind == ds.Update && m.update().State != model.UpdateActivated
}

func (m *machine) preparing() (activity, trigger) {
	a, _, t := m.recheck()
	if t != stay {
		return a, t
	}
	if t := m.prepare(&a); t != stay || !a.verdict.IsOpen() {
		return a, t
	}
	return a, ready
}

// prepare runs the beforeAction hook, then restarts outdated drivers, and then activates an update.
// The activity's verdict is open once all that is done. If the activation fails, so do the requests.
func (m *machine) prepare(a *activity) trigger {
	op := m.record.Op
	a.verdict.Add(a.queue.RunHook(model.RunBeforeAction, m.in.Config, op))
	if a.verdict.IsOpen() && !m.isIn(model.Skipping) { // the drivers need the API
		op.Drivers = workload.DriversToAwait(m.facts())
		if op.Kind == ds.Rollout { // the way back restarts the pods, and waits for them
			return driverRestarts
		}
		a.verdict.Add(workload.DeleteDueDrivers(m.facts(), a.queue))
	}
	if !a.verdict.IsOpen() || op.Kind != ds.Update {
		return stay
	}
	activation, err := m.updater.Activate(a.queue)
	if err != nil {
		return m.failOperation(err.Error())
	}
	a.verdict.Add(activation)
	return stay
}

// cordonOrTaint falls back on the taint if the cordon has been refused twice, as Harvester does with the
// last schedulable node. With a peer at work it does not: Longhorn and the operators of databases go by the cordon.
func cordonOrTaint(f rule.Facts, mode rule.Mode) cordonChange {
	last := f.LastAttempt(model.PatchNode{})
	refused := last.Failed() && !last.Unreachable && last.Failures >= 2
	isRollout := f.Op.Kind == ds.Rollout // its new pod would not tolerate the taint
	if mode.StopsEverything() && !isRollout && !f.Cluster.Self.Unschedulable && (refused || f.Cluster.Self.Tainted) {
		return setTaint
	}
	return setCordon
}
