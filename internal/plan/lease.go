package plan

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
	"github.com/zedkube/zedkube/internal/plan/workload"
)

func (m *machine) ownTurn() model.Turn { return m.cluster.Lease.Turns[m.self().Name] }

func (m *machine) inLease() bool {
	_, listed := m.cluster.Lease.Turns[m.self().Name]
	return listed
}

// hasTurn does not trust an entry of an earlier operation, whose removal may be under way.
func (m *machine) hasTurn() bool { return m.ownTurn().Held() && m.ownTurn().ID == m.record.Op.ID }

// writeTurn makes this node's entry in the Lease what the activity wants. Its halts and its retirement go
// in the same write, so that no node can take the turn without seeing them.
func (m *machine) writeTurn(a activity) rule.Verdict {
	var current *model.Turn
	if m.inLease() {
		current = new(m.ownTurn())
	}
	write := model.SetTurn{Node: m.self().Name, Turn: current, Halts: m.unwrittenHalts(), Retired: turn.WantedRetirement(m.facts())}
	switch {
	case a.turn.remove:
		write.Turn = nil
	case a.turn.state != "":
		write.Turn = new(m.wantedTurn(a.turn))
	}
	switch {
	case !reflect.DeepEqual(write.Turn, current):
		return m.setTurn(m.common, write)
	case write.Halts != nil || write.Retired != nil: // nothing waits for this write
		return m.setTurn(m.common, write).AsWarnings()
	}
	return rule.Open()
}

func (m *machine) isOwnHalt(halt model.Hold) bool { return halt.Node == m.self().Name }

func isSameHalt(a, b model.Hold) bool { return a.Node == b.Node && a.ID() == b.ID() }

// leaseRefill is how long the peers get to write their halts into a Lease that has been deleted or set back.
const leaseRefill = time.Minute

type haltsLost struct{ rule.Condition }

// notePeerHalts takes over the halts that a peer has not written again, since its agent may be dead.
func (m *machine) notePeerHalts() {
	known, lease := m.record.PeerHalts, m.cluster.Lease
	if !m.cluster.SelfSynced {
		return
	}
	onLease := slices.DeleteFunc(slices.Clone(lease.Halts), m.isOwnHalt)
	lost := slices.Clone(known.Lost)
	if lease.UID != known.LeaseUID || isOlder(lease.ResourceVersion, known.LeaseVersion) {
		lost = append(lost, known.OnLease...)
		known = model.PeerHalts{}
	}
	isBack := func(node string, scope model.HoldScope) bool {
		return slices.ContainsFunc(lease.Halts, func(h model.Hold) bool { return h.Node == node && h.HoldScope == scope })
	}
	known.Lost = slices.DeleteFunc(lost, func(h model.Hold) bool { return isBack(h.Node, h.HoldScope) || h.KeptFor == m.self().Name })
	if len(known.Lost) > 0 && m.clock(agentTimers).Lasted(haltsLost{}, leaseRefill) {
		m.ledger.Adopt(known.Lost)
		known.Lost = nil
	}
	m.ledger.LiftHalts(func(h model.Hold) bool {
		return isKeptForPeer(h) && (isBack(h.KeptFor, model.HoldScope{UntilBack: true}) || m.needsNoStandIn(h.KeptFor))
	})
	if !slices.EqualFunc(onLease, known.OnLease, isSameHalt) {
		known.LeaseUID, known.LeaseVersion, known.OnLease = lease.UID, lease.ResourceVersion, onLease
	}
	m.record.PeerHalts = known
}

type peerReports rule.Each[string]

// needsNoStandIn reports whether the peer's Node is gone, or its agent lives and so would have written its own hold.
// A dead agent looks alive for DeadAfter.
func (m *machine) needsNoStandIn(peer string) bool {
	if !m.cluster.PeersSynced {
		return false
	}
	node, exists := m.facts().Nodes[peer]
	return !exists || node.Agent(m.cluster.ServerTime).Liveness == model.AgentAlive && m.clock(agentTimers).Lasted(peerReports{Of: peer}, model.DeadAfter)
}

func isKeptForPeer(h model.Hold) bool { return h.KeptFor != "" }

// isOlder compares two versions of one object. A restore of etcd leaves an object the version that it had then.
func isOlder(version, than string) bool {
	return cmp.Or(cmp.Compare(len(version), len(than)), cmp.Compare(version, than)) < 0
}

// unwrittenHalts returns this node's halts if the Lease has others, as after it was deleted or set back, and else nil.
func (m *machine) unwrittenHalts() *[]model.Hold {
	halts := m.ledger.HaltsOf(m.self().Name)
	written := slices.DeleteFunc(slices.Clone(m.cluster.Lease.Halts), func(h model.Hold) bool { return !m.isOwnHalt(h) })
	if slices.EqualFunc(halts, written, isSameHalt) {
		return nil
	}
	return &halts
}

func (m *machine) wantedTurn(change turnChange) model.Turn {
	op := m.record.Op
	current := m.ownTurn()
	turn := model.Turn{
		Node: m.self().Name, State: change.state, ID: op.ID, BootID: m.in.BootID, Operation: op.Kind, Why: m.requests().Purpose(*m.record.Op),
		Shutdown: change.shutdown, KeepsPower: m.requests().KeepsPower(), Rollouts: workload.RolloutNames(m.facts()), Halted: change.halted,
	}
	if m.requests().IsInMaintenance() {
		turn.Purpose = model.KindMaintenance
	}
	if turn.State == model.TurnWaiting {
		place := m.place()
		turn.OrderUID = place.OrderUID
		turn.VMMemory = place.VMMemory
		turn.Pods = place.Pods
		turn.Stuck = place.Stuck
		turn.ServerUpdate = place.ServerUpdate
	}
	switch {
	case turn.Held() && current.Held():
		turn.Since = current.Since
	case turn.Held():
		turn.Since = m.now.Wall.UTC()
	case m.queuedSince().Equal(current.Since): // the same moment may be spelt differently
		turn.Since = current.Since
	default:
		turn.Since = m.queuedSince()
	}
	return turn
}

func (m *machine) setTurn(q *rule.Queue, write model.SetTurn) rule.Verdict {
	lease := m.cluster.Lease
	write.Holders = lease.Holders(write.Node, write.Turn)
	return q.EnsureOrBlock(write, lease.ResourceVersion)
}
