package plan

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// needsPreparation reports whether something must run between the drain and Complete.
func (m *machine) needsPreparation() bool {
	return m.hostNeedsPreparation() || m.record.Op.Kind == ds.Rollout || len(workload.DueDrivers(m.facts())) > 0
}

func (m *machine) hostNeedsPreparation() bool {
	op := m.record.Op
	return op.HookDue(model.RunBeforeAction, m.in.Config) || op.Kind == ds.Update && m.update().State != model.UpdateActivated
}

// preparing runs the beforeAction hook, then restarts outdated drivers, and then activates an update.
func (m *machine) preparing() (activity, trigger) {
	a, _, t := m.recheck()
	if t != stay {
		return a, t
	}
	op := m.record.Op
	a.verdict.Add(a.queue.RunHook(model.RunBeforeAction, m.in.Config, op))
	if !a.verdict.IsOpen() {
		return a, stay
	}

	workload.RecordDrivers(m.facts(), op)
	if op.Kind == ds.Rollout { // the way back restarts the pods, and waits for them
		return a, driverRestarts
	}
	a.verdict.Add(workload.DeleteDueDrivers(m.facts(), a.queue))
	if !a.verdict.IsOpen() {
		return a, stay
	}

	activation, t := m.activateUpdate(a.queue)
	if t != stay {
		return a, t
	}
	a.verdict.Add(activation)
	if !a.verdict.IsOpen() {
		return a, stay
	}
	return a, ready
}

// activateUpdate is open once the update, if there is one, will be booted next.
// If the activation fails, so do the requests, and the trigger says so.
func (m *machine) activateUpdate(q *rule.Queue) (rule.Verdict, trigger) {
	if m.record.Op.Kind != ds.Update {
		return rule.Open(), stay
	}
	activation, err := m.updater.Activate(q)
	if err != nil {
		return activation, m.failOperation(err.Error())
	}
	return activation, stay
}
