package plan

import (
	"slices"

	"github.com/zedkube/zedkube/internal/plan/hold"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// idle looks for a cordon, a turn or a mark that no operation accounts for: the record was lost, or a
// write has landed after its operation ended.
func (m *machine) idle() (activity, trigger) {
	a := m.newActivity(ds.Idle)
	if m.finished != nil {
		m.clock(agentTimers).WakeSoon()
		return a, stay
	}
	if m.identity == rule.NodeOwn {
		m.record.Leftovers = slices.DeleteFunc(m.record.Leftovers, m.ownerIsBack)
	}
	if m.identity == rule.NodeOwn && m.in.SaveErr != "" && m.onlyRecordCanEndTurn() {
		a.phase = ds.Blocked
		a.verdict.Add(hold.SaveFailure(m.in.SaveErr))
		return a, stay
	}
	if m.identity == rule.NodeOwn && (m.inLease() || m.mustRestore()) {
		return a, marksFound
	}
	return a, stay
}

// onlyRecordCanEndTurn reports whether the node's turn is one that its marks do not account for. After an
// update the version may be on trial, and before the boot somebody may be acting on a Complete.
func (m *machine) onlyRecordCanEndTurn() bool {
	turn := m.ownTurn()
	return turn.Held() && turn.Operation == ds.Update || turn.OnItsWayOut() && turn.BootID == m.in.BootID
}

// ownerIsBack reports whether a warning is about a peer that was off, and has left its shutdown behind since.
func (m *machine) ownerIsBack(warning ds.Blocker) bool {
	return warning.Reason == ds.ReasonOwnerOff && !m.cluster.Lease.Turns[warning.Name].Shutdown
}
