package plan

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/order"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
)

// keptHalts bounds a node's halts on the Lease.
const keptHalts = 8

// heedHalts keeps an update from starting whose version has failed on some node.
func (m *machine) heedHalts() {
	if m.identity != rule.NodeOwn { // what was last read stands
		return
	}
	u := &m.record.Update
	halts := m.knownHalts()
	update.SetAsideHalts(u, halts)
	u.HaltedBy = update.HaltOf(*u, m.in.Config, halts)
}

// knownHalts are those on the Lease, and this node's that have yet to reach it.
func (m *machine) knownHalts() []model.Halt {
	return slices.Concat(m.cluster.Lease.Halts, m.record.Halts)
}

// haltFailedVersion looks for an update that has failed in this decision: by itself, or by leaving the node unwell.
func (m *machine) haltFailedVersion(a activity) {
	before, now := m.in.Record.Update, m.record.Update
	hadFailed := before.State == model.UpdateFailed && before.Round == now.Round
	trial := m.record.Trial
	switch {
	case update.HasFailed(now) && !hadFailed:
		m.haltVersion(now.Version, now.Cause)
	case trial.Cause != "" && m.in.Record.Trial.Cause == "": // a version that the update had left behind
		m.haltVersion(trial.Version, trial.Cause)
	}

	op := m.record.Op
	if op == nil || op.NewVersion == "" {
		return
	}
	cause := a.trouble
	if op.Outcome == model.Failed {
		cause = op.Message
	}
	if cause != "" {
		m.haltVersion(op.NewVersion, cause)
		op.NewVersion = ""
	}
}

func (m *machine) haltVersion(version, cause string) {
	halt := model.Halt{Node: m.self().Name, Version: version, Message: phrase.Clip(cause), At: m.now.Wall.UTC()}
	m.record.Halts = append(m.record.Halts, halt)
}

func (m *machine) writtenHalts() []model.Halt {
	return slices.DeleteFunc(slices.Clone(m.cluster.Lease.Halts), func(h model.Halt) bool { return h.Node != m.self().Name })
}

// forgetWrittenHalts keeps a halt in the record only until the Lease shows it, so that one which an operator has lifted stays so.
func (m *machine) forgetWrittenHalts() {
	written := m.writtenHalts()
	m.record.Halts = slices.DeleteFunc(m.record.Halts, func(owed model.Halt) bool {
		return m.isOutdated(owed) || slices.ContainsFunc(written, owed.Equal)
	})
}

// wantedHalts is what this node's halts on the Lease should be.
func (m *machine) wantedHalts() (wanted []model.Halt, changed bool) {
	written := m.writtenHalts()
	changed = len(m.record.Halts) > 0 || slices.ContainsFunc(written, m.isOutdated)
	wanted = slices.DeleteFunc(written, func(h model.Halt) bool { return m.isOutdated(h) || h.Unreadable() })
	for _, owed := range m.record.Halts {
		owed.Node = m.self().Name // its name may not have been known then
		wanted = append(wanted, owed)
	}
	return lastOf(wanted, keptHalts), changed
}

func (m *machine) isOutdated(halt model.Halt) bool {
	if halt.OrderUID == "" {
		return update.Supersedes(m.record.Update, halt)
	}
	unfinished := func(o model.Order) bool { return o.UID == halt.OrderUID && !o.Status.State.Ended() }
	return order.Supersedes(*m.record, halt) || m.cluster.OrdersSynced && !slices.ContainsFunc(m.cluster.Orders, unfinished)
}
