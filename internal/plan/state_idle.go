package plan

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/hold"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/workload"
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
	if m.identity == rule.NodeOwn && m.in.SaveErr != "" && onlyRecordCanEndTurn(m.ownTurn(), m.in.BootID) {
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
func onlyRecordCanEndTurn(turn model.Turn, bootID string) bool {
	return turn.Held() && turn.Operation == ds.Update || turn.OnItsWayOut() && turn.BootID == bootID
}

// ownerIsBack reports whether a warning is about a peer that was off, and has left its shutdown behind since.
func (m *machine) ownerIsBack(warning ds.Blocker) bool {
	return warning.Reason == ds.ReasonOwnerOff && !m.cluster.Lease.Turns[warning.Name].Shutdown
}

// The agent's marks on VMs and volumes outlast its record, its turn and its cordon, and a backup can bring them back.
// An idle agent does not watch those objects, so it reads the cluster some time after its start, and then seldom.
const (
	// soonestSweep is stretched to up to twice its length, by the node's name, so that the agents do not all read at once.
	soonestSweep = 10 * time.Minute
	sweepEvery   = 24 * time.Hour
)

// haltedFor is how long a VM may wait for the way back before the status names it.
const haltedFor = time.Minute

type vmsStayHalted struct{ rule.Condition }

// marksRead is the last time that the whole cluster was known, or else the agent's start.
type marksRead struct {
	uptime  time.Duration
	areFine bool
}

// readMarks repairs the marks in a cluster that has been read whole, and warns of those that nobody will undo.
func (m *machine) readMarks() {
	known := m.memory.damagedMarks.Warnings()
	m.cluster, m.memory.damagedMarks = drain.ReadMarks(m.cluster, m.facts().Op)
	for _, w := range m.memory.damagedMarks.Warnings() {
		if !slices.Contains(known, w) {
			m.common.Announce(model.WarningEvent(string(w.Reason), rule.Describe(w)).On(w.Namespace + "/" + w.Name))
		}
	}
}

// lookAfterMarks names the VMs that stay halted while the node is not back at work. It reports whether the cluster must be read for marks.
func (m *machine) lookAfterMarks(a activity) (sweep bool) {
	clock := m.clock(agentTimers)
	if m.knowsCluster() && (m.isReturning() || m.trialSuspendsOperations()) {
		halted := workload.Halted(m.facts(), a.verdict)
		if len(halted.Warnings()) > 0 && clock.Lasted(vmsStayHalted{}, haltedFor) {
			m.warnings.Add(halted)
		}
	}

	last := rule.Recall[marksRead](clock, "")
	if m.knowsCluster() || last.uptime == 0 {
		last = marksRead{uptime: m.now.Up, areFine: m.knowsCluster() && len(m.memory.damagedMarks.Warnings()) == 0}
	}
	rule.Remember(clock, "", last)
	interval := soonestSweep + time.Duration(rule.Hash(m.self().Name)%uint64(soonestSweep))
	if last.areFine {
		interval += sweepEvery
	}
	return m.identity == rule.NodeOwn && clock.Passed(last.uptime+interval)
}
