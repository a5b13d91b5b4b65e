package plan

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rollout"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// needsPreparation reports whether something must run between the drain and Complete.
func (m *machine) needsPreparation() bool {
	return m.hostNeedsPreparation() || m.requests().AsksFor(ds.Rollout)
}

func (m *machine) hostNeedsPreparation() bool {
	op := m.record.Op
	return op.HookDue(model.RunBeforeAction, m.in.Config) || op.Kind == ds.Update && m.record.Update.State != model.UpdateActivated
}

// preparing runs the beforeAction hook, then restarts outdated drivers, and then activates an update.
func (m *machine) preparing() (activity, event) {
	a, _, e := m.recheck()
	if !a.verdict.IsOpen() {
		return a, e
	}
	op := m.record.Op
	a.verdict.Add(a.queue.RunHook(model.RunBeforeAction, m.in.Config, op))
	if !a.verdict.IsOpen() {
		return a, stay
	}

	rollout.Record(m.facts(stateTimers), op)
	if op.Kind == ds.Rollout { // the way back restarts the pods, and waits for them
		return a, driverRestarts
	}
	a.verdict.Add(rollout.DeleteOutdated(m.facts(stateTimers), a.queue))
	if !a.verdict.IsOpen() {
		return a, stay
	}

	a, e = m.activateUpdate(a)
	if !a.verdict.IsOpen() {
		return a, e
	}
	return a, ready
}

// activateUpdate leaves the activity's verdict open once the update, if there is one, will be booted next.
func (m *machine) activateUpdate(a activity) (activity, event) {
	if m.record.Op.Kind != ds.Update {
		return a, stay
	}
	activated, failure := m.updater(a.queue).Activate()
	a.verdict.Add(activated)
	if failure != "" {
		m.failRequests(request.Every, ds.ReasonActionFailed, failure)
		return a, failed
	}
	return a, stay
}
