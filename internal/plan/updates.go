package plan

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/hold"
	"github.com/zedkube/zedkube/internal/plan/order"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
)

func (m *machine) orderUpdate(r model.Request) (refusal string) {
	if m.irrevocable() {
		return "too late: the node is going down"
	}
	isOnTrial := update.IsOnTrial(m.record.Trial) && m.record.Trial.Version == r.Version
	if isOnTrial || m.isReturning() && m.record.Op.NewVersion == r.Version {
		return "the node runs " + r.Version + ", but is not back at work yet; zedkube status shows what it waits for"
	}
	r.Detail = phrase.Clip(r.Detail)
	r.At = m.now.Wall.UTC()
	if refusal := update.Order(&m.record.Update, r); refusal != "" {
		return refusal
	}
	// To ask for it again on the node where it has failed is to retry it.
	failedHere := func(h model.Halt) bool { return h.Node == m.self().Name && h.Version == r.Version }
	m.record.Update.Retried = slices.ContainsFunc(m.cluster.Lease.Halts, failedHere)
	return ""
}

// advanceUpdate does what an update needs beside the drain.
func (m *machine) advanceUpdate() {
	m.updating = m.updater(m.common).Advance()
	m.warnings.Add(m.updating.Warnings)
	m.warnings.Add(update.IgnoredImage(m.record.Update, m.in.Device, m.in.Config))
	if m.isReturning() {
		m.shareTrialOutcome()
	}
	if u := m.record.Update; u.HaltedBy.Node != "" && update.IsUnderWay(u) && m.deferred.IsOpen() {
		m.deferred.Add(order.Halted(u.HaltedBy, "the update to "+u.Version))
	}
	m.deferred.Add(m.updating.Deferred)
}

// shareTrialOutcome gives a reboot the outcome of the update that it has started.
func (m *machine) shareTrialOutcome() {
	op := m.record.Op
	before, trial := m.in.Record.Trial, m.record.Trial
	wasChecking := m.booted || update.SuspendsOperations(before)
	hasFailed := m.record.Update.State == model.UpdateFailed && m.in.Record.Update.State != model.UpdateFailed
	trialHasFailed := trial.Cause != "" && (trial.Cause != before.Cause || trial.RollbackError != before.RollbackError)
	switch {
	case trial.State == model.TrialConfirmed && before.State != model.TrialConfirmed:
		op.NewVersion = trial.Version
		op.Hooks = append(op.Hooks, model.RunAfterBoot)
	case update.IsOnTrial(trial) && update.IsRejected(before) && op.Outcome != "": // it is tried again
		m.setOutcome(model.Succeeded, "")
	case !m.isIn(model.Recovering):
	case wasChecking && m.record.Failure != nil && (hasFailed || trialHasFailed):
		m.setOutcome(model.Failed, m.record.Failure.Message)
	}
}

func (m *machine) updater(q *rule.Queue) update.Updater {
	return update.Updater{
		Record: m.record, Memory: &m.memory.os, Config: m.in.Config, Clock: m.clock(agentTimers), Queue: q, Attempts: m.in.Attempts,
		Download: m.in.Download, Node: nodeOnTrial{m}, Recorded: hold.SaveFailure(m.in.SaveErr), Irrevocable: m.irrevocable(),
	}
}

// activatedForGood is the version of an update that waits for its reboot and cannot be withdrawn, or "".
func (m *machine) activatedForGood() string {
	if u := m.record.Update; !u.Booted && update.IsCarriedThrough(u, m.in.Config) {
		return u.Version
	}
	return ""
}
