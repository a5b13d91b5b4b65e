package plan

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/update"
)

// keptHalts bounds a node's halts on the Lease.
const keptHalts = 8

// heedHalts keeps an update from starting whose version has failed on some node.
func (m *machine) heedHalts() {
	if m.identity == gate.NodeOwn {
		update.NoteHalts(&m.record.Update, slices.Concat(m.cluster.Lease.Halts, m.record.Halts))
	}
}

// haltVersion has the other nodes told that the update has failed here.
func (m *machine) haltVersion(cause string) {
	halt := model.Halt{Node: m.self().Name, Version: m.record.Update.Version, Message: phrase.Clip(cause), At: m.now.Wall.UTC()}
	m.record.Halts = append(m.record.Halts, halt)
}

// haltFailedVersion looks for an update that has failed in this decision, in whichever way.
func (m *machine) haltFailedVersion() {
	before, now := m.in.Record.Update, m.record.Update
	hadFailed := before.State == model.UpdateFailed && before.Round == now.Round
	if now.State == model.UpdateFailed && now.Cause != "" && !hadFailed {
		m.haltVersion(now.Cause)
	}
}

// wantedHalts is what this node's halts on the Lease should be, or nil if they are that.
// The record keeps a halt only until the Lease shows it, so that a resume is not undone.
func (m *machine) wantedHalts() *[]model.Halt {
	written := slices.DeleteFunc(slices.Clone(m.cluster.Lease.Halts), func(h model.Halt) bool { return h.Node != m.self().Name })
	m.record.Halts = slices.DeleteFunc(m.record.Halts, func(owed model.Halt) bool {
		return m.isOutdated(owed) || slices.ContainsFunc(written, func(h model.Halt) bool {
			return h.Version == owed.Version && h.OrderUID == owed.OrderUID && h.At.Equal(owed.At)
		})
	})
	if len(m.record.Halts) == 0 && !slices.ContainsFunc(written, m.isOutdated) {
		return nil
	}
	wanted := slices.DeleteFunc(written, func(h model.Halt) bool { return m.isOutdated(h) || h.Unreadable() })
	for _, owed := range m.record.Halts {
		owed.Node = m.self().Name // its name may not have been known then
		wanted = append(wanted, owed)
	}
	return new(lastOf(wanted, keptHalts))
}

func (m *machine) isOutdated(halt model.Halt) bool {
	if halt.OrderUID == "" {
		return update.Supersedes(m.record.Update, halt)
	}
	unfinished := func(o model.Order) bool { return o.UID == halt.OrderUID && !o.Status.State.Ended() }
	return m.cluster.OrdersSynced && !slices.ContainsFunc(m.cluster.Orders, unfinished)
}
