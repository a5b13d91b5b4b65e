package plan

import (
	"reflect"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// decision carries out the activity of the state in which the machine has come to rest.
func (m *machine) decision(a activity) Decision {
	m.timePhase(a.phase)
	a = m.withUpdateAndOrders(a)
	m.haltFailedVersion(a)
	needsPeers := m.reportToOrders(a)
	needsMarks := m.lookAfterMarks(a)
	m.warnings.Add(m.setGuard())
	var changes model.PatchNode
	if m.identity == rule.NodeOwn { // nothing is written in another machine's name
		m.forgetWrittenHalts()
		a.verdict.Add(m.writeTurn(a))
		changes = m.nodeChanges(a)
		a.verdict.Add(m.nodeFailures(a, changes))
	}
	if m.in.isPreview {
		a.verdict = a.verdict.ForPreview()
	}
	if a.phase == ds.Complete { // a write that fails now holds nothing up
		a.verdict = a.verdict.AsWarnings()
	}

	forcedSpent := m.forcedSpent()
	if forcedSpent {
		m.in.Forced = nil
	}

	d := Decision{
		ForcedSpent: forcedSpent,
		Status:      m.status(a),
		Refusals:    m.refusals,
		Forecast:    a.work.Forecast(),
		Events:      m.events(a),
		Finished:    m.finished,
		WatchAll:    m.record.Op != nil && !a.farBack || m.finished != nil || needsPeers || needsMarks || m.trialSuspendsOperations(),
		WatchAlerts: len(m.record.Requests) > 0 && m.traits().heedsAlerts,
		Confirm:     a.queue.AwaitedRead,
		Download:    update.WantedDownload(m.record.Update, m.memory.os, m.in.Config),
	}
	m.noteReportNews()
	if m.identity == rule.NodeOwn {
		m.writeNode(&d, a, changes)
	}
	d.Steps = slices.Concat(a.queue.Steps, m.common.Steps)
	mayAct := len(m.record.Requests) > 0 || m.record.Trial.State == model.TrialRollingBack
	d.WatchInhibitors = mayAct && len(m.in.Config.Inhibitable) > 0
	d.EVE = m.eveStatus(a)

	// A fresh read that did not bear the watches out shows that they are behind.
	watchesWereWrong := m.cluster.Fresh && !m.fresh.Used
	d.Resync = watchesWereWrong || a.queue.Resync || m.common.Resync

	m.writeForOlderAgents()
	d.Record = *m.record
	d.Save = worthSaving(m.in.Record, d.Record)
	d.Memory = m.memory
	d.Memory.timers = m.timers.Timers()
	d.Wake = m.timers.Wake()
	return d
}

// events makes each Event that names no object one about this node.
func (m *machine) events(a activity) []model.Event {
	events := slices.Concat(m.intake.Events, m.common.Events, a.queue.Events)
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
