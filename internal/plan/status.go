package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/hold"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// deferred is what keeps an update or a NodeOperation from asking for its drain.
func (m *machine) deferred() rule.Verdict { return rule.All(m.ledger.Held(), m.updating.Deferred) }

// withUpdateAndOrders keeps the activity's phase, unless a failure, or a request that does not ask for its drain yet, is the greater news.
func (m *machine) withUpdateAndOrders(a activity) activity {
	deferred := m.deferred()
	switch {
	case len(m.ledger.Shown()) > 0 && len(m.ledger.Listed()) == 0 && !isUndoingFailure(m.record.Op, a) && !m.trialSuspendsOperations():
		a.phase = ds.Failed
	case a.phase == ds.Idle && deferred.IsClosed():
		a.phase = ds.Checking
		if deferred.NeedsPerson() {
			a.phase = ds.Blocked
		}
		a.verdict.Add(deferred)
		return a
	case a.phase == ds.Idle && m.updater.IsStaging() && m.updating.Waiting.IsClosed():
		a.phase = ds.Staging
		a.verdict.Add(m.updating.Waiting)
	}
	a.verdict.Add(deferred.AsWarnings())
	return a
}

// isUndoingFailure holds the news of a failure back while the node is on its way
// back to work, so that whoever reads Failed finds the node as it was.
func isUndoingFailure(op *model.Operation, a activity) bool {
	return op != nil && (op.Outcome == model.Failed || op.Outcome == model.Withdrawn) && !a.atWork && !a.stalled
}

func (m *machine) status(a activity) ds.DrainStatus {
	status := ds.DrainStatus{
		Version: ds.Version, Node: m.self().Name, Phase: a.phase, Requests: m.ledger.Listed(), Progress: a.work.Progress(),
		Cordoned: m.self().CordonedByAgent(), HasTurn: m.ownTurn().Held(),
		Failure: m.ledger.Failure(), Outcomes: m.ledger.Outcomes(), Halts: m.ledger.PublishedHalts(), OS: m.updater.Published(m.ledger.LatestUpdate()),
	}
	var stalls int
	if op := m.record.Op; op != nil {
		status.Operation = op.Kind
		status.StartedAt = op.StartedAt
		status.PhaseSince = op.Times.Since
		status.Timings = op.Times.Past
		stalls = op.Stall.Count
		if op.Outcome == "" && m.requests().Any(request.Unanswered) {
			status.Stalls = stalls
		}
	}
	status.Paused = slices.ContainsFunc([]string{model.HoldAnnotation, model.SiteHoldAnnotation}, func(annotation string) bool {
		pause, found := m.self().Pause(annotation)
		return found && pause.Until.IsZero()
	})
	m.ledger.Facts = m.ledgerFacts()
	status.Retries = m.ledger.Retries(stalls)
	if a.phase == ds.Staging || m.record.Op == nil && m.trialSuspendsOperations() {
		status.Operation = ds.Update
	}

	status.Blockers = append([]ds.Blocker{}, a.verdict.Blockers()...)
	warnings := rule.Open()
	if countReason(status.Blockers, ds.ReasonBadConfig) == 0 { // first, since the report on the Node has room for few
		warnings = hold.BadConfig(m.in.Config.Mistake).AsWarnings()
	}
	status.Warnings = rule.All(warnings, m.ledger.Warnings, m.warnings, a.verdict, m.agentWarnings(status.Blockers)).Warnings()
	m.stampSince(status.Blockers, status.Warnings)
	status.Warnings = slices.Concat(m.in.ConfigWarnings, status.Warnings)
	if m.isReturning() {
		status.Progress.Rebuilds = countReason(status.Blockers, ds.ReasonRebuildInProgress)
	}
	return status
}

func countReason(blockers []ds.Blocker, reason ds.Reason) (n int) {
	for _, b := range blockers {
		if b.Reason == reason {
			n++
		}
	}
	return n
}

// agentWarnings tells of the agent's own troubles, where no blocker does.
func (m *machine) agentWarnings(blockers []ds.Blocker) rule.Verdict {
	v := rule.All(m.memory.damagedMarks, forcedWarning(m.in.Forced))
	if m.in.LoadErr != "" {
		v.Warn(rule.Named(ds.KindFile, "stateDir"), ds.ReasonStateLost, m.in.LoadErr, "check the disk; the agent goes on from the record's copy in the cluster")
	}
	for _, w := range m.record.Leftovers {
		v.Warn(rule.About(w.Kind, model.Ref{Namespace: w.Namespace, Name: w.Name}), w.Reason, w.Message, w.Remedy)
	}
	if countReason(blockers, ds.ReasonRollbackFailed) == 0 {
		v.Add(update.Stranding(m.update()).AsWarnings())
	}
	if m.record.Interrupted {
		v.Warn(rule.Node(m.self().Name), ds.ReasonUnexpectedBoot, unexpectedBoot, "check the node's power, and ask again if need be")
	}
	if m.isIn(model.Skipping, model.Hurrying, model.Acting, model.Acted, model.Recovering) && m.record.Op.Skipped != "" {
		v.Warn(rule.API(), ds.ReasonDrainSkipped, m.record.Op.Skipped, "nothing was moved or stopped first; check the node's VMs and volumes after the boot")
	}
	if countReason(blockers, ds.ReasonStateUnwritten) == 0 {
		v.Add(hold.SaveFailure(m.in.SaveErr).AsWarnings())
	}
	if m.isIn(model.Idle) && m.isCutOff() {
		v.Add(m.whyUnreadable().AsWarnings())
	}
	return v
}

// findingKey tells one blocker or warning from another, whatever its message says at the moment.
type findingKey struct {
	kind   ds.Kind
	object model.Ref
	reason ds.Reason
}

// stampSince fills in when each blocker and warning first appeared.
func (m *machine) stampSince(lists ...[]ds.Blocker) {
	firstSeen := map[findingKey]time.Time{}
	if m.record.Op != nil && !m.cluster.AllSynced { // what cannot be seen now has not ended
		maps.Copy(firstSeen, m.memory.firstSeen)
	}
	for _, list := range lists {
		for i, b := range list {
			key := findingKey{b.Kind, model.Ref{Namespace: b.Namespace, Name: b.Name}, b.Reason}
			firstSeen[key] = cmp.Or(m.memory.firstSeen[key], m.now.Wall)
			list[i].Since = firstSeen[key]
		}
	}
	m.memory.firstSeen = firstSeen
}

// timePhase keeps track of how long the operation spends in each phase.
func timePhase(op *model.Operation, now model.Time, phase ds.Phase) {
	if op == nil || op.Times.Phase == phase {
		return
	}
	bookPhase(&op.Times, now.Up-op.Times.Up)
	op.Times.Phase = phase
	op.Times.Since = now.Wall.UTC()
	op.Times.Up = now.Up
}

// bookPhase ends the current phase, and adds the time that it took to its total.
func bookPhase(times *model.PhaseTimes, took time.Duration) {
	if times.Phase == "" {
		return
	}
	i := slices.IndexFunc(times.Past, func(t ds.Timing) bool { return t.Phase == times.Phase })
	if i < 0 {
		i = len(times.Past)
		times.Past = append(times.Past, ds.Timing{Phase: times.Phase})
	}
	milliseconds := int64(times.Past[i].Seconds*1000) + took.Milliseconds()
	times.Past[i].Seconds = float64(milliseconds) / 1000
	times.Phase = ""
}

// report is the status as the Node carries it.
func (m *machine) report(status ds.DrainStatus) model.Report {
	report := m.in.About.WithStatus(status).WithOrders(m.record.Orders)
	report.Format = model.ReportFormat
	report.BootID = m.in.BootID
	report.Heartbeat = cmp.Or(m.cluster.ServerTime, m.now.Wall).UTC().Truncate(time.Millisecond)
	report.Reboots = m.record.Reboots
	report.History = m.history()
	return report
}
