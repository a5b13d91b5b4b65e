package plan

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file has the effects of the transitions. They run before the state changes.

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
		m.common.Announce(model.NormalEvent("Drained", "drained for "+m.requests().Purpose(*m.record.Op)))
	}
	// A drain that was skipped, or has only stopped things, will not do for a node that is to stay out.
	isOrdinary := !m.isIn(model.Skipping) && !op.StopsWithSite()
	m.ledger.Answer(func(r model.Request) bool { return !r.Kind.Traits().KeepsOut || isOrdinary })
	op.InMaintenance = op.InMaintenance || m.requests().IsInMaintenance()
	if beat := m.self().VirtHeartbeat; !beat.IsZero() {
		op.VirtHeartbeat = beat
	}
}

func (m *machine) startAction(last activity) {
	m.answerRequests(last)
	m.record.Op.Action = m.requests().Action(m.in.Config)
	m.record.Op.ActionUptime = m.now.Up
	m.actionStarted = true
}

func (m *machine) noteSiteStopped(activity) { m.record.Op.StoppedWithSite = true }

// noteSiteResumed lets a node keep its place in the stopped site only if it may be
// going down already, or if its peers have all finished. Other peers will go back
// to work, and may need its replicas.
func (m *machine) noteSiteResumed(activity) {
	if !m.mayBeActing() && !isParked(m.facts()) && !turn.PeersLeaving(m.facts()).IsOpen() {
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
	if baseline := &m.record.Op.Baseline; baseline.Wait == model.WaitOverdue { // as if it had been noted again
		baseline.Wait = model.WaitOpen
	}
	m.beginSkip(last)
}

func (m *machine) endSkip(activity) { m.record.Op.Skipped = "" }

const unexpectedBoot = "the node has booted before it was drained, and that boot counts as the requested one"

func (m *machine) announcePause(last activity) {
	m.common.Announce(model.NormalEvent("DrainPaused", "the node goes back to work until this clears: "+last.verdict.MainBlocker()))
}

// setOutcome ends the operation's claim on the timeout and on the gates' timers.
// The requests that come next start them afresh.
func (m *machine) setOutcome(outcome model.Outcome, message string) {
	op := m.record.Op
	op.Outcome = outcome
	op.Message = phrase.Clip(message)
	resetTimeout(op)
	m.timers.Reset(holdTimers, gateTimers)
}

func (m *machine) endAsSucceeded(activity) { m.setOutcome(model.Succeeded, "") }

func (m *machine) endAsWithdrawn(activity) {
	switch {
	case m.record.Op.InMaintenance: // being given back is how it succeeds
		m.setOutcome(model.Succeeded, "")
	case m.deferred().IsClosed():
		m.setOutcome(model.Withdrawn, m.deferred().MainBlocker())
		m.record.Op.Reason = m.deferred().Blockers()[0].Reason
	default:
		m.setOutcome(model.Withdrawn, "")
	}
}

// endAsFailed follows failRequests, which has noted the cause.
func (m *machine) endAsFailed(activity) {
	m.setOutcome(model.Failed, m.failure)
	m.record.Op.Drivers = nil
}

func (m *machine) noteBoot() {
	op := m.record.Op
	op.Booted = true
	// A box without a battery for its clock starts in the past. The boot came after the last phase began.
	at := slices.MaxFunc([]time.Time{m.now.Wall.UTC(), op.Times.Since}, time.Time.Compare)
	m.record.Reboots = append(model.Last(m.record.Reboots, m.in.Config.RebootCount), at)
	bookPhase(&op.Times, max(0, m.now.Wall.Sub(op.Times.Since))) // uptimes of two boots cannot be compared
}

func (m *machine) endByBoot(activity) {
	op := m.record.Op
	m.noteBoot()
	switch {
	case op.Outcome != "":
		resetTimeout(op)
	case m.mayBeActing():
		m.setOutcome(model.Succeeded, op.Skipped)
	default:
		m.setOutcome(model.Interrupted, unexpectedBoot)
		m.record.Interrupted = true
	}
	// A drain that was skipped whole has left nothing to undo, and need not wait for an API that may never return.
	skippedWhole := op.Skipped != "" && !op.Cordoned && !op.Inherited
	if !skippedWhole {
		op.StorageDown = true
	}
}

// adoptMarks makes up an operation, whose way back removes the marks.
func (m *machine) adoptMarks(activity) {
	m.record.Op = m.newOperation()
	m.record.Op.Kind = ds.Drain
	m.record.Op.StorageDown = true
	m.record.Op.OwesBackOut = drainBeganInThisBoot(m.self(), m.ownTurn(), m.in.BootID)
	m.setOutcome(model.Interrupted, "marks of an operation that is not on record were found, and removed")
}

// drainBeganInThisBoot goes by the marks.
func drainBeganInThisBoot(node model.Node, turn model.Turn, bootID string) bool {
	if cordonedIn, marked := node.Annotations[model.CordonAnnotation]; marked {
		return cordonedIn == bootID
	}
	return turn.OnItsWayOut() && turn.BootID == bootID
}

// waitAgain follows a pause with a new try, which keeps its place in the queue.
func (m *machine) waitAgain(last activity) {
	m.keepLeftovers(last)
	m.record.Op = m.nextTry()
}

// nextTry has a new ID, so that hooks run again and migrations get new names.
func (m *machine) nextTry() *model.Operation {
	paused := m.record.Op
	next := m.newOperation()
	next.StartedAt = paused.StartedAt
	next.Asked = paused.Asked
	next.TimeoutUsed = paused.TimeoutUsed
	next.TimeoutRunsSince = paused.TimeoutRunsSince
	next.Times = paused.Times
	next.Stall = paused.Stall
	next.JobsAwaited = paused.JobsAwaited
	next.Audit = settledAudit(paused.Audit)
	next.Evacuated = paused.Evacuated
	next.Stopped = paused.Stopped
	next.NotStarted = paused.NotStarted
	m.timers.Reset(drainTimers)
	return next
}

// takeOver begins the next operation before the way back has ended. It inherits all that is left to undo.
func (m *machine) takeOver(last activity) {
	earlier := m.record.Op
	var next *model.Operation
	if m.isIn(model.Pausing) {
		next = m.nextTry()
	} else {
		m.summarizeUnfinished(last)
		next = m.newOperation()
		next.StartedAt = m.queuedSince()
		next.Audit.VMs = stillDown(earlier.Audit.VMs)
	}
	next.Inherited = true
	next.Changes = earlier.Changes
	next.Runs = earlier.Runs
	m.record.Op = next
}

// summarizeUnfinished does not call an operation a success that has left the node out of work.
func (m *machine) summarizeUnfinished(last activity) {
	m.summarize()
	if m.finished.Outcome == model.Succeeded && !last.atWork {
		message := "a new request came while it waited for " + m.memory.waitedFor
		if m.record.Op.Skipped != "" {
			message = m.record.Op.Skipped + "; " + message
		}
		m.finished.Outcome = model.Interrupted
		m.finished.Message = phrase.Clip(message)
	}
}

// failForStoppedVMs does not let an operation pass that has left a VM off. The agent goes on trying all the same.
func (m *machine) failForStoppedVMs() {
	op := m.record.Op
	off := workload.StillNotStarted(*op, m.cluster.KubeVirt)
	if len(off) == 0 || op.Outcome == model.Failed {
		return
	}
	message := off[0].String()
	if len(off) > 1 {
		message += "; nor do " + phrase.Count(len(off)-1, "other VM", "other VMs")
	}
	m.setOutcome(model.Failed, message)
	m.ledger.ShowFailure(ds.ReasonVMNotStarted, op.Message)
}

func (m *machine) finishOperation(last activity) {
	op := m.record.Op
	if op.Baseline.Wait == model.WaitOverdue && op.Reason == ds.ReasonNotBack {
		op.Message = phrase.Clip("mended since: " + op.Message)
	}
	m.summarize()
	m.keepLeftovers(last)
	if op.Baseline.Wait != model.WaitOpen { // what was away is back, or no longer waited for
		m.ledger.HideFailure(ds.ReasonNotBack)
	}
	if len(workload.StillNotStarted(*op, m.cluster.KubeVirt)) == 0 { // they were only late
		m.ledger.HideFailure(ds.ReasonVMNotStarted)
	}
	message := string(op.Kind) + ": " + cmp.Or(op.Message, string(op.Outcome))
	switch {
	case op.Outcome == model.Interrupted, op.Outcome == model.Failed && op.Cordoned:
		m.common.Announce(model.WarningEvent("BackAtWork", message))
	case op.Cordoned || op.Inherited || op.Booted:
		m.common.Announce(model.NormalEvent("BackAtWork", message))
	}
	m.record.Op = nil
	m.timers.Reset(holdTimers, gateTimers)
}

// keepLeftovers warns of what the way back has had to leave. One that had nothing to undo has not looked.
func (m *machine) keepLeftovers(last activity) {
	if !m.mustRestore() {
		return
	}
	m.record.Leftovers = last.leftovers
	for _, warning := range last.leftovers {
		m.common.Announce(model.WarningEvent(string(warning.Reason), rule.Describe(warning)))
	}
}

// summarize hands the operation to the history.
func (m *machine) summarize() {
	op := m.record.Op
	bookPhase(&op.Times, m.now.Up-op.Times.Up)
	m.finished = &model.Summary{
		ID: op.ID, Operation: op.Kind, Requests: op.Asked, StartedAt: op.StartedAt, EndedAt: m.now.Wall.UTC(),
		Timings: op.Times.Past, Outcome: op.Outcome, Reason: op.Reason, Message: op.Message, Audit: settledAudit(op.Audit),
	}
	m.timers.Reset(drainTimers)
}
