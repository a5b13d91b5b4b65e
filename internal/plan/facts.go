package plan

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/health"
	"github.com/zedkube/zedkube/internal/plan/hold"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/storage/longhorn"
	"github.com/zedkube/zedkube/internal/plan/turn"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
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
	if m.identity == rule.NodeOwn && !m.self().Unschedulable {
		m.ledger.StaysCordoned = false
	}
	if m.cluster.AllSynced {
		m.readMarks()
	}
	m.cluster.Longhorn, m.record.StorageRuns = longhorn.DiscardStale(m.facts(), m.record.StorageRuns, m.in.isPreview)
	m.nodes = rule.IndexNodes(m.cluster)
	if mayBoot := m.hasBegun() || m.record.Op != nil && !m.update().Running.IsSound(); mayBoot && m.knowsCluster() {
		m.record.Op.Runs = health.NoteRuns(m.facts())
	}
}

// facts is what the rules may know, for a rule that keeps no timers.
func (m *machine) facts() rule.Facts { return m.timedFacts(agentTimers) }

// timedFacts is facts with the timers of that owner.
func (m *machine) timedFacts(owner rule.Owner) rule.Facts {
	f := rule.Facts{
		Config: m.in.Config, BootID: m.in.BootID, Cluster: m.cluster, Nodes: m.nodes, Alerts: m.in.Alerts, LastAttempt: m.lastAttempt,
		Demand: m.requests().Demand(), SaveErr: m.in.SaveErr, Reboots: m.record.Reboots, FirstSeenUptime: m.record.FirstSeenUptime,
		HeedAlerts: m.traits().heedsAlerts, Inhibitors: m.in.Inhibitors, IsPreview: m.in.isPreview, Clock: m.clock(owner),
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
	f.Cluster.Lease.Halts = slices.Concat(f.Cluster.Lease.Halts, m.record.PeerHalts.Lost)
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

// keptBoots is how many earlier boot IDs the record keeps.
const keptBoots = 16

// justBooted is the uptime below which an agent without a record takes its start for a boot.
const justBooted = 10 * time.Minute

// noticeBoot ends the operation and its requests if the host has booted. recordLost says that the disk has not kept the record.
func (m *machine) noticeBoot(recordLost bool) {
	record := m.record
	if record.BootID == m.in.BootID {
		return
	}
	if record.BootID != "" {
		record.EarlierBoots = model.Last(append(record.EarlierBoots, record.BootID), keptBoots)
	}
	record.BootID = m.in.BootID
	record.FirstSeenUptime = m.now.Up
	if m.in.Record.BootID == m.in.BootID { // the copy has come later than the boot
		record.FirstSeenUptime = m.in.Record.FirstSeenUptime
	}
	record.Interrupted = false
	record.OwnReboot = m.wasRebooting()
	m.ledger.NodeUnread = len(record.EarlierBoots) > 0 || m.now.Up < justBooted
	m.booted = true
	afterShutdown := m.isIn(model.Acting, model.Acted) && record.Op.Kind == ds.Shutdown
	boot := update.Boot{Uptime: record.FirstSeenUptime, Load: m.loadAfterBoot(), AfterShutdown: afterShutdown, RecordLost: recordLost}
	answer := request.Boot{IsOwnReboot: record.OwnReboot, IsOwnShutdown: afterShutdown || m.requests().StaysDown() && !record.OwnReboot}
	if update.IsActivated(m.update()) {
		answer.Activated = m.update().Wanted
	}
	switch {
	case m.requests().Any(request.KeepsOut) && m.accepts(bootedWhileOut):
		m.fire(bootedWhileOut, activity{})
	case record.Op != nil:
		m.fire(booted, activity{})
	}
	m.updater.Update = update.AfterBoot(m.update(), boot)
	m.ledger.NoteBoot(answer)
}

// dateReboots gives each reboot that was noted without a clock the latest time that it can have had, once the clock is set.
func dateReboots(reboots []time.Time, now model.Time) {
	for i, at := range reboots {
		if now.ClockIsSet() && !(model.Time{Wall: at}).ClockIsSet() {
			reboots[i] = now.BootedAt().UTC()
		}
	}
}

// wasRebooting reports whether the state from before the boot was waiting for a reboot.
func (m *machine) wasRebooting() bool {
	if m.isIn(model.Hurrying) {
		return m.record.Op.RebootStarted
	}
	if m.isIn(model.Acting, model.Acted) { // a request that has come since changes nothing
		return m.record.Op.Kind != ds.Shutdown
	}
	return m.hasBegun() && m.mayBeActing() && m.requests().Demand().Restarts
}

// loadAfterBoot goes by the state from before the boot. A node that has begun to stop with its site
// counts as empty, however far that had come: its guests have ended with the power, and its peers are no better off.
func (m *machine) loadAfterBoot() model.Load {
	op := m.record.Op
	if !m.hasBegun() || !op.Cordoned {
		return model.LoadAtWork
	}
	wasDrained := (m.isIn(model.Preparing) || m.traits().drainIsOver) && op.Skipped == "" && !m.isIn(model.Skipping)
	if wasDrained || op.StopsWithSite() {
		return model.LoadEmpty
	}
	return model.LoadCordoned
}
