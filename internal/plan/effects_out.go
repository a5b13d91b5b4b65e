package plan

import (
	"strconv"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
)

// This file has the effects of the transitions on the way out. They run before the state changes.

func (m *machine) beginOperation(activity) { m.record.Op = m.newOperation() }

func (m *machine) newOperation() *model.Operation {
	id := strconv.FormatUint(rule.Hash(m.in.BootID, m.self().Name, m.now.Up.String())>>24, 36)
	return &model.Operation{ID: id, Kind: m.requests().Operation(), StartedAt: m.now.Wall.UTC()}
}

// answerRequests notes that Complete is published for every request.
func (m *machine) answerRequests(activity) {
	op := m.record.Op
	if !m.requests().Any(request.Unanswered) {
		return
	}
	if !m.mayBeActing() && op.Skipped == "" {
		m.common.Announce(model.NormalEvent("Drained", "drained for "+m.purpose()))
	}
	m.ledger.Answer(func(r model.Request) bool { return !r.Kind.Traits().KeepsOut || m.drainIsOrdinary() })
	op.InMaintenance = op.InMaintenance || m.isInMaintenance()
	if beat := m.self().VirtHeartbeat; !beat.IsZero() {
		op.VirtHeartbeat = beat
	}
}

func (m *machine) startAction(last activity) {
	m.answerRequests(last)
	m.record.Op.ActionUptime = m.now.Up
	m.actionStarted = true
}

func (m *machine) noteSiteStopped(activity) { m.record.Op.StoppedWithSite = true }

// noteSiteResumed lets a node keep its place in the stopped site only if it may be
// going down already, or if its peers have all finished. Other peers will go back
// to work, and may need its replicas.
func (m *machine) noteSiteResumed(activity) {
	if !m.mayBeActing() && !m.isParked() && !turn.PeersLeaving(m.facts()).IsOpen() {
		m.record.Op.StoppedWithSite = false
	}
}

func (m *machine) beginSkip(activity) {
	if m.isIn(model.Reconfirming) && !m.requests().Any(request.Unanswered) {
		return // Complete is only said again, for whatever was done before
	}
	permission, _ := m.permissionToSkip()
	m.record.Op.Skipped = "the drain is skipped: " + permission.cause
	m.common.Announce(model.WarningEvent("DrainSkipped", m.record.Op.Skipped))
}

func (m *machine) takeOverAndSkip(last activity) {
	m.takeOver(last)
	m.beginSkip(last)
}

func (m *machine) endSkip(activity) { m.record.Op.Skipped = "" }
