package plan

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/hold"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/storage/longhorn"
	"github.com/zedkube/zedkube/internal/plan/turn"
)

// readCluster finds out whether the Node is this host's, and what its marks mean.
func (m *machine) readCluster() {
	m.cluster = m.in.Cluster
	if stored := m.cluster.Copy; !stored.Synced && awaitsCopy(*m.record, m.cluster) && m.cluster.SelfSynced {
		m.cluster.SelfSynced, m.cluster.AllSynced = false, false
		m.cluster.Unsynced = append(slices.Clone(m.cluster.Unsynced), model.Unsynced{Resource: "the record's copy", Err: stored.Err})
	}
	m.identity, m.nodeVerdict = rule.Identify(m.cluster, m.in.BootID, m.record.EarlierBoots)
	if m.identity == rule.NodeForeign {
		// The marks on that Node, and its turn, belong to another machine's agent.
		m.cluster.Self.Annotations = nil
		m.cluster.Lease.Turns = nil
	}
	if m.cluster.AllSynced {
		m.readMarks()
	}
	m.cluster.Longhorn, m.record.StorageRuns = longhorn.DiscardStale(m.facts(), m.record.StorageRuns, m.in.isPreview)
	m.nodes = rule.IndexNodes(m.cluster)
}

// facts is what the rules may know, for a rule that keeps no timers.
func (m *machine) facts() rule.Facts { return m.timedFacts(agentTimers) }

// timedFacts is facts with the timers of that owner.
func (m *machine) timedFacts(owner rule.Owner) rule.Facts {
	f := rule.Facts{
		Config: m.in.Config, BootID: m.in.BootID, Cluster: m.cluster, Nodes: m.nodes, Alerts: m.in.Alerts, LastAttempt: m.lastAttempt,
		Demand: m.requests().Demand(), SaveErr: m.in.SaveErr, Reboots: m.record.Reboots, FirstSeenUptime: m.record.FirstSeenUptime,
		HeedAlerts: m.traits().heedsAlerts, Inhibitors: m.in.Inhibitors, Clock: m.clock(owner),
	}
	if m.record.Op != nil {
		f.Op = *m.record.Op
	}
	if f.Demand.RollsBack && f.SaveErr != "" && m.cluster.Copy.Synced { // the failed version may be the cause, and the copy will do
		f.SaveErr = ""
	}
	f.Complete = m.traits().drainIsOver && !m.requests().Any(request.Unanswered)
	return f
}

// gateFacts is facts for the gates. On the way back these are asked about the
// operation that would follow, which has done nothing yet.
func (m *machine) gateFacts(owner rule.Owner) rule.Facts {
	f := m.timedFacts(owner)
	if m.isReturning() {
		f.Op = model.Operation{ID: f.Op.ID, State: f.Op.State, Kind: m.requests().Operation()}
	}
	if m.isIn(model.Pausing) {
		f.Op.Stall = m.record.Op.Stall
	}
	f.Place = m.place()
	return f
}

func (m *machine) hostHolds() rule.Verdict { return hold.OnHost(m.gateFacts(holdTimers)) }

// checkHost adds to the host's holds the one other gate that needs no API.
func (m *machine) checkHost(holds rule.Verdict) rule.Verdict {
	return rule.All(holds, hold.RecordWritable(m.facts()))
}

// checkGates evaluates every gate, and queues the reads and the clean-up that they have asked for.
func (m *machine) checkGates(q *rule.Queue) drain.Report {
	m.noticeCure()
	report := drain.Check(m.gateFacts(gateTimers), m.hostHolds())
	m.memory.stuck = report.IsStuck()
	report.Work.QueueReads(q, m.record.Op.ID)
	for _, node := range report.OrphanTurns {
		report.Turn.Add(m.setTurn(q, model.SetTurn{Node: node, IfDeleted: true}))
	}
	for _, node := range turn.SpentRetirements(m.facts()) { // nothing waits for this write
		m.setTurn(q, model.SetTurn{Node: node, Retired: new("")})
	}
	return report
}
