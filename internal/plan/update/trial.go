package update

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file has the states after the boot.

// restartGrace lets an agent that starts late look at the node before it judges it.
const restartGrace = 30 * time.Second

type (
	trialWatched      struct{ rule.Condition }
	rollbackInhibited struct{ rule.Condition }
)

func (m *Machine) timeIsUp(limit time.Duration) bool {
	hasLooked := m.Clock.Lasted(trialWatched{}, min(restartGrace, limit/2))
	return m.Clock.Passed(m.Update.Trial.Since+limit) && hasLooked
}

// health includes the record, since the next update would have no trial under a release that cannot keep one.
func (m *Machine) health() rule.Verdict { return rule.All(m.Writable, m.Node.Health()) }

func (m *Machine) onTrial() (rule.Verdict, trigger) {
	if trial := &m.Update.Trial; trial.Load == model.LoadEmpty && m.Node.HasVM() { // someone has lifted the cordon, and the API may not show the VM later
		trial.Load = model.LoadCordoned
	}
	u := m.Update
	if u.Trial.RecordLost {
		return rule.Open(), m.failTrial(model.ReleaseFailed, "it has lost the agent's record; stateDir must be on a partition that every version mounts")
	}
	v := m.health()
	switch {
	case v.IsOpen() && m.Node.IsReturning():
		m.Update.Trial.Load = model.LoadAtWork
		return v, fitForWork
	case v.IsOpen(): // it is at work already, or is to stay out
		return v, back
	}
	limit := phrase.Duration(m.Config.TrialTimeout)
	if m.timeIsUp(m.Config.TrialTimeout) {
		return v, m.runOutOfTime(fmt.Sprintf("it has not passed its trial within %s: %s", limit, v.MainBlocker()))
	}
	otherwise := "the update fails"
	if m.can(model.RunRollback) {
		otherwise = "it is rolled back"
	}
	v.Warn(action("trial"), ds.ReasonOnTrial, fmt.Sprintf("%s is on trial; unless it passes within %s of the boot, %s", u.Running.Version, limit, otherwise), "wait")
	return v, stay
}

// proving leaves the work to the way back, which calls PassAtWork or FailAtWork. Without one there is nothing left to wait for.
func (m *Machine) proving() (rule.Verdict, trigger) {
	if m.Node.IsIdle() {
		m.Update.Trial.Since = m.now()
		return rule.Open(), back
	}
	return rule.Open(), stay
}

// PassAtWork ends the second step of the trial well.
func (m *Machine) PassAtWork() {
	m.Update.Trial.Since = m.now()
	m.Clock.WakeSoon()
	m.fire(back)
}

// FailAtWork ends it for what has stayed away.
func (m *Machine) FailAtWork(away string) {
	m.fire(m.runOutOfTime(fmt.Sprintf("this has stayed away for %s after the uncordon: %s", phrase.Duration(m.Config.TrialTimeout), away)))
}

func (m *Machine) runOutOfTime(cause string) trigger {
	event := model.ReleaseFailed
	if !m.Update.Trial.Joined && m.Node.APIUnreachable() {
		event = model.ReleaseFailedWithoutAPI
	}
	t := m.failTrial(event, cause)
	if !m.can(model.RunRollback) { // it may only be slow
		m.Update.Running.Verdict = model.SlotOverdue
	}
	return t
}

// failTrial has the release rolled back, if the updater can do that.
func (m *Machine) failTrial(event model.ReleaseEvent, cause string) trigger {
	running := &m.Update.Running
	running.Verdict = model.SlotFailed
	running.Cause = phrase.Clip(cause)
	m.report(running.Release, event, ds.ReasonUpdateFailed, running.Cause)
	if !m.can(model.RunRollback) {
		return cannotRollBack
	}
	if step := stepBack(m.Update); step != "" {
		return m.strandFor("it is not rolled back, since a server's data cannot go back " + step + ". It has failed because ")
	}
	m.Queue.Announce(model.WarningEvent("RollingBack", running.Version+" is rolled back: "+running.Cause))
	return trialFailed
}

// noteDatastore keeps the highest minor versions that the running slot has been seen with, since a status may be late or missing.
func (m *Machine) noteDatastore() {
	if m.Update.Identity != model.IdentityUnread {
		m.Update.Running.Datastore = m.Update.Running.Datastore.Raised(m.Node.Datastore())
	}
}

// stepBack says what a rollback would do to a server's data, or is empty if nothing is known against it.
func stepBack(u model.Update) string { return u.Running.Datastore.StepBack(u.Other.Datastore) }

// tryAgain gives a release that has not passed, and still runs, a new trial.
func (m *Machine) tryAgain() (rule.Verdict, trigger) {
	u := &m.Update
	trial := model.Trial{Boots: 1, Since: m.now(), Joined: u.Trial.Joined}
	if BarsReturnToWork(*u) && WantsCordon(*u) {
		trial.Load = max(u.Trial.Load, model.LoadCordoned)
	}
	u.Trial = trial
	u.Running.Release = u.Running.Actual()
	u.Running.Verdict = model.SlotUntried
	u.Running.Cause = ""
	m.report(u.Running.Release, model.ReleaseTrialBegins, "", "")
	return rule.Open(), trialDue
}

// confirming tries until the trial's time is up. A release that stays unconfirmed would not outlast a boot.
func (m *Machine) confirming() (rule.Verdict, trigger) {
	running := &m.Update.Running
	v := rule.Open()
	if m.can(model.RunConfirm) {
		attempt := m.Queue.RunToSuccess(command(model.RunConfirm, running.Release), m.round(), 10*time.Second)
		timeIsUp := m.timeIsUp(m.Config.TrialTimeout)
		switch {
		case attempt.Failed() && !attempt.Running && (timeIsUp || attempt.Final):
			return v, m.failTrial(model.ReleaseFailed, "it cannot be confirmed: "+attempt.Err)
		case attempt.Failed():
			v.Wait(action(model.RunConfirm), ds.ReasonActionFailed, attempt.Err, "it is tried again until update.trialTimeout is over")
			return v, stay
		case !attempt.Succeeded():
			return working(model.RunConfirm, "confirming "+running.Version), stay
		}
	}
	running.Verdict = model.SlotGood
	m.Memory.markedGood = true
	m.report(running.Release, model.ReleasePassed, "", "")
	m.Queue.Announce(model.NormalEvent("UpdateConfirmed", running.Version+" has passed its trial"))
	return v, confirmed
}

// rollingBack does not wait for the record, since a release under which that cannot be written must be left too.
// Its command makes the other slot the next to boot, so to run it again does no harm.
func (m *Machine) rollingBack() (rule.Verdict, trigger) {
	u := &m.Update
	whileRunning := rule.Working(action(model.RunRollback), ds.ReasonRollingBack, "rolling "+u.Running.Version+" back: "+u.Running.Cause)
	v, err := m.runOnce(m.Queue, command(model.RunRollback, u.Running.Actual()), whileRunning)
	switch {
	case err != nil:
		return v, m.strand(err.Error())
	case !v.IsOpen():
		return v, stay
	case m.mayYetJoin():
		return rule.Working(action(model.RunRollback), ds.ReasonRollingBack, "waiting to see whether the node joins the cluster, and so needs a turn"), stay
	case !m.isEmpty() || !m.can(model.RunReboot): // whoever reboots in the agent's place may ask for a drain first
		return v, mayBeAtWork
	}
	// Another program may be writing firmware. The wait ends, because under a release that has failed it may never finish.
	limit := rule.LimitsOf(m.Config).RollbackInhibitor
	v = m.Node.Inhibitors("wait: the rollback goes past it after " + phrase.Duration(limit))
	if !v.IsOpen() && !m.Clock.Lasted(rollbackInhibited{}, limit) {
		return v, stay
	}
	u.Trial.Since = m.now()
	return v, empty
}

// timeToJoin is how long after a boot a node that is absent may only be late.
const timeToJoin = 2 * time.Minute

// mayYetJoin is for a release that has failed right at its boot. The peers would count on the node just as it reboots.
func (m *Machine) mayYetJoin() bool {
	trial := m.Update.Trial
	return trial.RecordLost && trial.Load != model.LoadEmpty && m.Node.IsAbsent() && !m.Clock.Passed(trial.Since+timeToJoin)
}

func (m *Machine) isEmpty() bool {
	return m.Node.IsAbsent() || m.Update.Trial.Load == model.LoadEmpty && !m.Node.HasVM()
}

// rebooting needs no drain, no turn and no API. If a restarted agent runs the command again, that is still one reboot.
func (m *Machine) rebooting() (rule.Verdict, trigger) {
	running := m.Update.Running
	if limit := m.Config.ActionTimeout; m.timeIsUp(limit) {
		return rule.Open(), m.strandBeforeReboot("the node is still up after " + phrase.Duration(limit))
	}
	version := "rollback " + m.round()
	if m.last(model.RunReboot).Version != version && m.Node.HasJoined() && !m.isEmpty() { // its peers count on it by now
		return rule.Open(), mayBeAtWork
	}
	if v := m.Node.MayReboot(); !v.IsOpen() {
		return v, stay
	}
	run := command(model.RunReboot, running.Release)
	run.PassesInhibitors = true
	attempt := m.Queue.RunToSuccess(run, version, rule.NoRetry)
	if attempt.Failed() && !attempt.Signalled { // a shutdown kills the command that has started it
		return rule.Open(), m.strandBeforeReboot("the reboot action has failed: " + attempt.Err)
	}
	return rule.Working(action(model.RunReboot), ds.ReasonRollingBack, "rebooting to leave "+running.Version+": "+running.Cause), stay
}

// RollbackRequests lists the reboot that a rollback asks for. That may skip the drain
// only while no API server answers, and the node has never joined the cluster in this boot.
func (m *Machine) RollbackRequests() model.RequestList {
	if !m.awaitsReboot() {
		return model.RequestList{}
	}
	overrides := model.Overrides{SkipWindow: true, WithoutAPI: !m.Update.Trial.Joined && m.Node.APIUnreachable()}
	return model.RequestList{Requests: []model.Request{{
		ID: m.round(), Origin: model.Origin{Source: "rollback"}, Kind: model.KindReboot,
		Params: model.Params{Detail: "to leave " + m.Update.Running.Version, Overrides: overrides},
	}}}
}

func (m *Machine) awaitsReboot() bool {
	return m.Update.State == model.UpdateDraining && m.Update.Identity != model.IdentityUnread
}

// GiveUpReboot ends a rollback whose request for a reboot has come to nothing.
func (m *Machine) GiveUpReboot() {
	if m.awaitsReboot() {
		m.fire(m.strandBeforeReboot("its reboot has failed or been cancelled"))
	}
}

func (m *Machine) strandBeforeReboot(cause string) trigger {
	m.Update.Trial.LacksReboot = true
	return m.strand(cause)
}

// strand ends a rollback that has failed.
func (m *Machine) strand(cause string) trigger {
	return m.strandFor("the rollback has failed: " + phrase.Clip(cause) + ". It was needed because ")
}

// strandFor keeps the node out of work on the release that has failed. The cause of that failure follows the preamble.
func (m *Machine) strandFor(preamble string) trigger {
	running := &m.Update.Running
	running.Verdict = model.SlotStranded
	running.Cause = phrase.Clip(preamble + running.Cause)
	runs := "still runs"
	if m.Update.Identity != model.IdentityRead {
		runs = "may still run"
	}
	message := fmt.Sprintf("the node %s %s, and %s", runs, running.Version, running.Cause)
	m.report(running.Release, model.ReleaseStranded, ds.ReasonRollbackFailed, message)
	m.Queue.Announce(model.WarningEvent("RollbackFailed", message))
	return cannotRollBack
}

func couldNotLeave(slot model.Slot) bool {
	return slot.Verdict == model.SlotStranded || slot.Verdict == model.SlotAccepted
}

// Stranding is closed while the node runs a release that it has failed to leave.
func Stranding(u model.Update) rule.Verdict {
	v := rule.Open()
	var remedy string
	switch {
	case !couldNotLeave(u.Running):
		return v
	case u.Other.Verdict == model.SlotPartial:
		remedy = "a staging may have overwritten the last good version, so order another, or roll back by hand only if the updater shows it whole"
	case !u.Other.IsSound():
		remedy = "no good version is left to go back to, so order another, or install one by hand and reboot"
	case stepBack(u) != "":
		remedy = "order a corrected version, or restore the whole site from a snapshot of its datastore; do not reboot first, since the bootloader may fall back"
	case u.Trial.LacksReboot:
		remedy = "run zedkube reboot, which completes the rollback"
	default:
		remedy = "roll " + u.Running.Version + " back by hand and reboot, or order another version (a controller must then raise retry_update.counter)"
	}
	if IsStranded(u) {
		remedy += "; zedkube cancel puts the node to work as it is"
	}
	v.Block(action(model.RunRollback), ds.ReasonRollbackFailed, u.Running.Cause, remedy)
	return v
}

// Cancel is what an operator's cancel does. It does not wait out a trial whose
// hook fails, and it lets a node go back to work on a release that has not passed.
func (m *Machine) Cancel() {
	u := &m.Update
	hook := m.last(model.RunAfterBoot)
	switch {
	case IsStranded(*u):
		u.Running.Verdict = model.SlotAccepted
	case u.Running.Verdict == model.SlotOverdue:
		u.Running.Verdict = model.SlotFailed
	case u.State == model.UpdateOnTrial && !AwaitsIdentity(*u) && hook.Failed():
		m.fire(m.failTrial(model.ReleaseFailed, "the afterBoot hook has failed, and was given up on: "+hook.Err))
	}
}

// WhyOut says what bars the node's return to work once its trial has failed.
func (m *Machine) WhyOut() rule.Verdict {
	u := m.Update
	switch {
	case IsRollingBack(u):
		return rule.Working(action(model.RunRollback), ds.ReasonRollingBack, "waiting to drain the node for the rollback's reboot")
	case IsStranded(u):
		return Stranding(u)
	}
	if v := m.health(); !v.IsOpen() {
		return v
	}
	return working(model.RunStage, u.Running.Version+" has not passed its trial in time, and another version is on its way")
}
