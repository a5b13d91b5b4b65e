package plan

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/notice"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// decision carries out the activity of the state in which the machine has come to rest.
func (m *machine) decision(a activity) Decision {
	timePhase(m.record.Op, m.now, a.phase)
	a = m.withUpdateAndOrders(a)
	m.settleRequests(a)
	needs := m.reportToOrders(a)
	needsMarks := m.lookAfterMarks(a)
	actor := rule.Actor{Facts: m.facts(), Queue: m.common}
	m.warnings.Add(setGuard(actor, m.traits().drainIsOver || m.update().State == model.UpdateRebooting))
	notifier := notice.New(actor, m.record.Told)
	m.warnings.Add(notifier.Certificates())
	absences := notifier.Peers()
	m.warnings.Add(absences.Warnings)
	needs.All = needs.All || absences.NeedsPeers || slices.ContainsFunc(m.ledger.Halts, isKeptForPeer)
	m.copyHistory()
	node := nodeWriter{Actor: actor, state: m.state(), ledger: m.ledger, memory: &m.memory.report}
	var changes model.PatchNode
	if m.identity == rule.NodeOwn { // nothing is written in another machine's name
		a.verdict.Add(m.writeTurn(a))
		changes = node.changes(a)
		a.verdict.Add(node.failures(a, changes))
	}
	if m.in.isPreview {
		a.verdict = a.verdict.ForPreview()
	}
	if a.phase == ds.Complete { // a write that fails now holds nothing up
		a.verdict = a.verdict.AsWarnings()
	}

	forcedSpent := m.eveView(a).forcedSpent(m.ledger.Cancelled)
	if forcedSpent {
		m.in.Forced = nil
	}

	record := m.copyRecord()
	if !m.isCopied() && !m.requests().Any(request.HasDeadline) {
		a.queue.Steps = slices.DeleteFunc(a.queue.Steps, func(step model.Step) bool { return needsCopy(step, record.Op) })
	}

	d := Decision{
		Record:      record,
		ForcedSpent: forcedSpent,
		Status:      m.status(a),
		Refusals:    m.refusals,
		Forecast:    a.work.Forecast(),
		Events:      m.events(a),
		Finished:    m.finished,
		WatchAll:    m.record.Op != nil && !m.isIn(model.Queued) || m.finished != nil || needs.All || needsMarks || m.trialSuspendsOperations(),
		WatchAlerts: len(m.requests()) > 0 && m.traits().heedsAlerts,
		Confirm:     a.queue.AwaitedRead,
		Download:    m.updater.WantedDownload(),
	}
	d.PaceLease = !d.WatchAll && m.isInQueue()
	d.Status.PeerTurns = absences.Turns
	m.notify(&d, notifier)
	m.memory.report.noteArrival(m.in.Attempts)
	if m.identity == rule.NodeOwn {
		d.Report = new(m.report(d.Status))
		node.write(&d, a, changes, m.in.Members)
	}
	d.WatchMembers = append(d.WatchMembers, needs.Members...)
	d.Steps = slices.Concat(a.queue.Steps, m.common.Steps)
	mayAct := len(m.requests()) > 0 || m.update().State == model.UpdateRollingBack
	d.WatchInhibitors = mayAct && len(m.in.Config.Inhibitable) > 0
	d.EVE = m.eveView(a).status()

	// A fresh read that did not bear the watches out shows that they are behind.
	watchesWereWrong := m.cluster.Fresh && !m.fresh.Used
	d.Resync = watchesWereWrong || a.queue.Resync || m.common.Resync

	d.Save = worthSaving(m.in.Record, d.Record)
	d.Memory = m.memory
	d.Memory.os = m.updater.Memory
	d.Memory.waitedFor = a.verdict.MainBlocker()
	d.Memory.timers = m.timers.Timers()
	d.Wake = m.timers.Wake()
	return d
}

// notify decides the notices that follow from the Events and the status.
func (m *machine) notify(d *Decision, n *notice.Notifier) {
	op := cmp.Or(m.record.Op, m.in.Record.Op, &model.Operation{}) // it may have ended just now
	n.Events(d.Events, op.Asked, d.Status.Blockers)
	n.Blockers(d.Status)
	n.Rolls()
	d.Notices, d.Record.Told = n.Notices, n.Told
}

// events makes each Event that names no object one about this node.
func (m *machine) events(a activity) []model.Event {
	events := slices.Concat(m.ledger.Events, m.common.Events, a.queue.Events)
	for i, e := range events {
		if e.Kind == "" {
			e = e.About(ds.KindNode, model.Ref{Name: m.self().Name}, m.self().UID)
		}
		e.Message = phrase.Clip(e.Message)
		events[i] = e
	}
	return events
}

// worthSaving is false if only the times of the phases have changed.
func worthSaving(before, after model.Record) bool {
	if before.Op != nil && after.Op != nil {
		after.Op = new(*after.Op)
		after.Op.Times = before.Op.Times
	}
	return !reflect.DeepEqual(before, after)
}
