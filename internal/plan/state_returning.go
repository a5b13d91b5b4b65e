package plan

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// bootStallAfter is how soon a node that does not come up counts as stalled. It is
// short because the next request may well be the cure: a reboot, or the old version.
const bootStallAfter = time.Minute

// returning puts the node back to work. Pausing, BackingOut and Recovering differ
// in why that is done and in what follows, but the way back is the same.
func (m *machine) returning() (activity, trigger) {
	a := m.returningActivity()
	if update.BarsReturnToWork(m.update()) {
		return m.stayOutAfterTrial(a)
	}
	if !m.mustRestore() {
		return m.releaseTurn(a)
	}
	f := m.timedFacts(stateTimers)
	progress, op := drain.Restore(f, a.queue)
	*m.record.Op = op
	a.verdict.Add(progress.Verdict)
	a.turn.halted = progress.FailedDrivers
	a.atWork = progress.Task > drain.StartWorkloads
	if progress.Task > drain.AwaitNode {
		a.cordon = liftCordon
	}
	switch {
	case progress.Task == drain.Uncordon:
		a.keepPodsOff = !progress.StorageIsUp && drain.MayKeepPodsOff(f)
	case progress.Task > drain.AwaitStorage:
		a.keepPodsOff = false
	}
	a.verdict.Reached(rule.Node(m.self().Name), "task", int(progress.Task))
	m.memory.progress = m.memory.progress.Observe(a.verdict)
	if m.update().State == model.UpdateProving {
		return m.prove(a, progress)
	}
	if !m.isIn(model.Pausing) {
		m.failForStoppedVMs()
	}
	switch progress.Task {
	case drain.Done:
		a.leftovers = leftovers(progress.Verdict)
		return m.releaseTurn(a)
	case drain.AwaitNode: // the node is out of work, so it keeps its turn however long that takes
		a.trouble = m.troubleAfterBoot(a)
		a.stalled = m.hasStalled(min(bootStallAfter, m.in.Config.StallTimeout)) || len(progress.FailedDrivers) > 0
		return m.considerNextOperation(a)
	}
	return m.awaitReturn(a, progress)
}

// troubleAfterBoot says why the node counts as not having come up, or is empty while it still may.
func (m *machine) troubleAfterBoot(a activity) string {
	if op := m.record.Op; op.Kind == ds.Update && op.Outcome == model.Failed && !m.update().Running.IsSound() {
		return op.Message // it has had its time on trial
	}
	limits := rule.LimitsOf(m.in.Config)
	limit := limits.Boot
	if afterBootFails(m.facts()) {
		limit = limits.AfterBoot
	}
	if !m.hasStalled(limit) {
		return ""
	}
	return "the node has not come back to work: " + a.verdict.MainBlocker()
}

func afterBootFails(f rule.Facts) bool {
	return f.Op.HookDue(model.RunAfterBoot, f.Config) && f.LastAttempt(model.Run{Command: model.RunAfterBoot}).Failed()
}

// leftovers picks the warnings that stay true when the operation has ended.
func leftovers(v rule.Verdict) []ds.Blocker {
	return slices.DeleteFunc(v.Warnings(), func(w ds.Blocker) bool {
		return w.Reason != ds.ReasonEvacuationStays && w.Reason != ds.ReasonOwnerOff
	})
}

// returningActivity is what can be done for the way back with only the Node and the Lease.
func (m *machine) returningActivity() activity {
	a := m.newActivity(ds.BackingOut)
	if m.isIn(model.Recovering) {
		a.phase = ds.Recovering
	}
	switch {
	case m.ownTurn().Held() && m.mustRestore():
		a.turn.state = model.TurnReturning
	case !m.isIn(model.Pausing) || !m.mustRestore():
		a.turn.remove = true
	}
	if drain.MayUncordonAtOnce(m.facts()) && !update.BarsReturnToWork(m.update()) {
		a.cordon = liftCordon
	}
	if m.self().Tainted && drain.MayKeepPodsOff(m.facts()) {
		a.keepPodsOff = !m.clock(agentTimers).Lasted(podsKeptOff{}, longestTaint)
	}
	return a
}

// longestTaint bounds the taint after a power-on, which also keeps off a DaemonSet's pod that the node may be waiting for.
const longestTaint = 3 * time.Minute

type podsKeptOff struct{ rule.Condition }

func (m *machine) mustRestore() bool { return drain.MustRestore(m.facts()) }

// cordonTaintTimeout is how long the controller manager gets to follow an uncordon.
const cordonTaintTimeout = 2 * time.Second

type cordonTaintStays struct{ rule.Condition }

// awaitsCordonTaint holds while the scheduler would still pass over this node, and send the next node's pods to one that has yet to go.
func (m *machine) awaitsCordonTaint() bool {
	return m.self().HasCordonTaint && !m.self().Unschedulable && !m.clock(stateTimers).Lasted(cordonTaintStays{}, cordonTaintTimeout)
}

// releaseTurn ends the way back, once the watch shows that the turn is free.
func (m *machine) releaseTurn(a activity) (activity, trigger) {
	a.atWork = true
	if m.ownTurn().Held() && m.awaitsCordonTaint() {
		a.turn = turnChange{state: model.TurnReturning}
		a.verdict.InProgress(rule.Node(m.self().Name), ds.ReasonRestoring, "Kubernetes has yet to remove the cordon's taint")
		return a, stay
	}
	a.turn = turnChange{remove: true}
	m.ledger.ReleasePeers()
	if m.watchesShowNoTurn(a.queue) {
		return a, backAtWork
	}
	a.verdict.InProgress(rule.About(ds.KindLease, m.cluster.Lease.Ref), ds.ReasonRestoring, "releasing the turn")
	return m.considerNextOperation(a)
}

// watchesShowNoTurn also waits for the watches to catch up with every write to
// the Node and the Lease. Idle would take one that shows later for a stray mark.
func (m *machine) watchesShowNoTurn(q *rule.Queue) bool {
	if m.cluster.Fresh {
		m.clock(agentTimers).WakeSoon() // the next decision is made on the watches
		return false
	}
	turnUnseen := q.Unseen(model.SetTurn{Node: m.self().Name}, m.cluster.Lease.ResourceVersion)
	patchUnseen := q.Unseen(model.PatchNode{}, m.self().ResourceVersion)
	return !m.inLease() && !turnUnseen && !patchUnseen
}

// considerNextOperation looks after the requests that wait behind the way back.
// If that has stalled and they could go ahead, they take over what is left undone.
// As long as they could not, the way back goes on.
func (m *machine) considerNextOperation(a activity) (activity, trigger) {
	if len(m.requests()) == 0 || !m.knowsCluster() {
		return a, stay
	}
	report := m.checkGates(a.queue)
	a.stopsTimeout = report.StopsTimeout()
	if !a.stalled || m.requests().Operation() == ds.Rollout && !a.atWork {
		return a, stay
	}
	readiness := report.Readiness()
	if readiness == drain.Clear {
		qualifySuccess(m.record.Op, a)
		return a, superseded
	}
	a.verdict.Add(report.Verdict())
	if a.turn.state == "" {
		a.turn = turnChange{state: placeInQueue(readiness), halted: a.turn.halted}
	}
	// Peers would stop everything for a node that joins, unless its entry says that it is blocked.
	hidesBlocker := readiness == drain.Blocked && a.turn.state != model.TurnBlocked
	a.turn.shutdown = joinsSiteShutdown(m.requests(), report) && !hidesBlocker
	return a, stay
}
