package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/restore"
	"github.com/zedkube/zedkube/internal/plan/step"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// How long the way back may show no progress before it counts as stalled. A node
// that does not come up is given less, since the next request may well be its
// cure: a reboot, or the old version.
const (
	bootStallAfter    = time.Minute
	restoreStallAfter = 10 * time.Minute
)

// returning puts the node back to work. Pausing, BackingOut and Recovering differ
// in why that is done and in what follows, but the way back is the same.
func (m *machine) returning() (activity, trigger) {
	a := m.returningActivity()
	if !m.mustRestore() {
		return m.releaseTurn(a)
	}
	f := m.timedFacts(stateTimers)
	f.Memory = m.in.Memory.ownReplicas
	progress := restore.Advance(f, m.record.Op, a.queue)
	m.memory.ownReplicas = progress.Memory
	a.verdict.Add(progress.Verdict)
	a.turn.halted = progress.Halted
	a.atWork = progress.Task > restore.StartWorkloads
	if progress.Task > restore.AwaitNode {
		a.cordon = liftCordon
	}
	if progress.Task == restore.Done {
		return m.releaseTurn(a)
	}

	a.stalled = m.hasStalled(progress)
	if a.stalled && progress.Task == restore.StartWorkloads {
		// A VM that cannot be started is tried for ever, but does not hold up the site.
		a.turn = turnChange{remove: true}
	}
	return m.considerNextOperation(a)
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
	if restore.MayUncordonAtOnce(m.facts()) {
		a.cordon = liftCordon
	}
	return a
}

func (m *machine) mustRestore() bool { return restore.Needed(m.facts()) }

// withoutProgress is another timer whenever the task or a percentage changes.
type withoutProgress struct {
	timer.Key
	task    restore.Task
	percent int
}

func (m *machine) hasStalled(progress restore.Progress) bool {
	condition := withoutProgress{task: progress.Task}
	for _, b := range progress.Verdict.Blockers() {
		if b.Percent != nil {
			condition.percent += *b.Percent
		}
	}
	limit := restoreStallAfter
	if progress.Task == restore.AwaitNode {
		limit = bootStallAfter
	}
	return m.clock(stateTimers).Lasted(condition, limit) || len(progress.Halted) > 0
}

// releaseTurn ends the way back, once the watch shows that the turn is free.
func (m *machine) releaseTurn(a activity) (activity, trigger) {
	a.atWork = true
	a.turn = turnChange{remove: true}
	// The outcome of an update depends on the version that runs now.
	checkingVersion := m.record.Update.Booted && !m.lastAttempt(model.Run{Command: model.RunOSVersion}).Failed()
	if m.watchesShowNoTurn(a.queue) && !checkingVersion {
		return a, backAtWork
	}
	a.verdict.InProgress(verdict.About(ds.KindLease, m.cluster.Lease.Ref), ds.ReasonRestoring, "releasing the turn")
	return m.considerNextOperation(a)
}

// watchesShowNoTurn also waits for the watches to catch up with every write to
// the Node and the Lease. Idle would take one that shows later for a stray mark.
func (m *machine) watchesShowNoTurn(q *step.Queue) bool {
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
	if len(m.record.Requests) == 0 || !m.knowsCluster() {
		return a, stay
	}
	report := m.checkGates(a.queue)
	a.stopsTimeout = report.StopsTimeout()
	if !a.stalled || m.requests().Operation() == ds.Rollout {
		return a, stay
	}
	readiness := report.Readiness()
	if readiness == gate.Clear {
		return a, superseded
	}
	a.verdict.Add(report.Verdict())
	if a.turn.state == "" {
		a.turn = turnChange{state: placeInQueue(readiness), halted: a.turn.halted}
	}
	// Peers would stop everything for a node that joins, unless its entry says that it is blocked.
	hidesBlocker := readiness == gate.Blocked && a.turn.state != model.TurnBlocked
	a.turn.shutdown = m.joinsSiteShutdown(report) && !hidesBlocker
	return a, stay
}
