package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/turn"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// place is this node's entry as it is sorted among the others in the queue, whether or not it has been written yet.
// Only the fields that turn.InQueueOrder reads are set.
func (m *machine) place() model.Turn {
	place := model.Turn{Node: m.self().Name, Since: m.queuedSince(), Stuck: m.memory.stuck}
	// The oldest request has given the node its place. One that has stepped aside goes behind the rest of its Order too.
	if requests := m.requests(); len(requests) > 0 && m.record.Op.Stall.Count == 0 && requests[0].List == model.OrderList {
		place.OrderUID = requests[0].ID
	}
	if place.OrderUID != "" {
		place.VMMemory = m.vmMemory()
	}
	return place
}

// vmMemory is what this node's VMs had when the VMIs were last watched.
func (m *machine) vmMemory() int64 {
	switch {
	case m.cluster.AllSynced:
		return turn.VMMemory(m.cluster.KubeVirt)[m.self().Name]
	case m.memory.lastCheck.operationID == m.record.Op.ID:
		return m.memory.lastCheck.vmMemory
	}
	return m.ownTurn().VMMemory
}

// queuedSince is when the node has joined the queue.
func (m *machine) queuedSince() time.Time {
	op := m.record.Op
	switch {
	case op.Outcome != "" && len(m.requests()) > 0: // they wait behind an operation that has ended
		return m.requests()[0].At
	case op.Stall.Count > 0: // it goes behind every node that has asked meanwhile
		return op.Stall.RetryAt
	}
	return op.StartedAt
}

// isParked reports whether the node has stopped with its site and stays on, and has not taken a turn to restart yet.
func (m *machine) isParked() bool {
	f := m.facts()
	return f.Op.StoppedWithSite && f.IsParked(f.Self())
}

// leaveParking takes an ordinary turn, so that the nodes of a stopped site restart within the limit. The node stays
// parked until there is room: if it went back to work, it would find none until the last of its peers had too.
func (m *machine) leaveParking(a activity, report drain.Report) (activity, trigger) {
	switch {
	case report.Turn.IsClosed():
		a.phase = ds.WaitingForTurn
		a.aboutToPause = true // which keeps the wait from counting as a stall
		return a, stay
	case report.Readiness() != drain.Clear:
		return m.awaitGates(a, report)
	}
	return m.takeTurn(a)
}
