package update

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// restartGrace lets an agent that starts late look at the node before it judges it.
const restartGrace = 30 * time.Second

type trialWatched struct{ rule.Condition }

// advanceTrial runs the handler of each state that the trial reaches. The verdict is that of the last.
func (up Updater) advanceTrial(reading model.Attempt) rule.Verdict {
	t := &up.Record.Trial
	v := rule.Open()
	if t.VersionUnread {
		if v = up.checkBoot(reading); t.VersionUnread {
			return v
		}
	}
	up.checkOverdueVersion()
	if IsOnTrial(*t) || IsRollingBack(*t) {
		t.Joined = t.Joined || up.Node.HasJoined()
	}
	if SuspendsOperations(*t) && up.Node.IsGoingDown() {
		return working(model.RunShutdown, "the trial of "+t.Version+" goes on after the next boot")
	}
	handlers := []struct {
		state  model.TrialState
		handle func() rule.Verdict
	}{
		{model.TrialRunning, up.awaitHealth},
		{model.TrialConfirming, up.confirm},
		{model.TrialRollingBack, up.rollBack},
		{model.TrialDraining, up.awaitDrain},
		{model.TrialRebooting, up.reboot},
	}
	for _, h := range handlers {
		if t.State == h.state {
			v = h.handle()
		}
	}
	return v
}

func (up Updater) awaitHealth() rule.Verdict {
	t := &up.Record.Trial
	v := up.Node.Health()
	if v.IsOpen() {
		fireTrial(t, healthy)
		return v
	}
	limit := up.trialLimit()
	if up.timeIsUp(limit) {
		up.failTrial(fmt.Sprintf("it has not passed its trial within %s: %s", phrase.Duration(limit), v.MainBlocker()))
		return rule.Open()
	}
	otherwise := "the update fails"
	if up.Config.Commands[model.RunRollback] {
		otherwise = "it is rolled back"
	}
	v.Warn(action("trial"), ds.ReasonOnTrial,
		fmt.Sprintf("%s is on trial; unless it passes within %s of the boot, %s", t.Version, phrase.Duration(limit), otherwise), "wait")
	return v
}

// trialLimit is shorter for a hook that fails where no rollback follows: it then only decides when the other nodes are halted.
func (up Updater) trialLimit() time.Duration {
	if !up.Config.Commands[model.RunRollback] && up.Node.AfterBootFails() {
		return min(up.Config.TrialTimeout, up.Config.StallTimeout)
	}
	return up.Config.TrialTimeout
}

func (up Updater) timeIsUp(limit time.Duration) bool {
	hasLooked := up.Clock.Lasted(trialWatched{}, min(restartGrace, limit/2))
	return up.Clock.Passed(up.Record.Trial.Since+limit) && hasLooked
}

// confirm tries until the trial's time is up. A version that stays unconfirmed would not outlast a boot.
func (up Updater) confirm() rule.Verdict {
	t := up.Record.Trial
	v := rule.Open()
	if !up.Config.Commands[model.RunConfirm] {
		up.pass()
		return v
	}
	attempt := up.Queue.RunToSuccess(up.trialCommand(model.RunConfirm), t.Since.String(), 10*time.Second)
	timeIsUp := up.timeIsUp(up.Config.TrialTimeout)
	switch {
	case attempt.Succeeded():
		up.pass()
	case attempt.Failed() && !attempt.Running && timeIsUp:
		up.failTrial("it cannot be confirmed: " + attempt.Err)
	case attempt.Failed():
		v.Wait(action(model.RunConfirm), ds.ReasonActionFailed, attempt.Err, "it is tried again until update.trialTimeout is over")
	default:
		v = working(model.RunConfirm, "confirming "+t.Version)
	}
	return v
}

func (up Updater) trialCommand(command model.HostCommand) model.Run {
	return model.Run{Command: command, Operation: ds.Update, OSVersion: up.Record.Trial.Version}
}

func (up Updater) pass() {
	u, t := &up.Record.Update, &up.Record.Trial
	fireTrial(t, confirmed)
	t.EarlierStranding = model.Stranding{}
	t.EarlierFailure = ""
	up.Memory.markedGood = true
	if u.Booted {
		u.Booted = false
		u.Installed = true
		fire(u, passed)
	}
	up.Queue.Announce(model.NormalEvent("UpdateConfirmed", t.Version+" has passed its trial"))
}

// failTrial rolls the version back, if a rollback is configured.
func (up Updater) failTrial(cause string) {
	t := &up.Record.Trial
	up.recordTrialFailure(cause)
	if !up.Config.Commands[model.RunRollback] {
		fireTrial(t, failedWithoutRollback)
		return
	}
	fireTrial(t, rollbackStarts)
	up.Queue.Announce(model.WarningEvent("RollingBack", t.Version+" is rolled back: "+t.Cause))
}

// recordTrialFailure fails the update too, unless the version on trial is one that it has left behind.
func (up Updater) recordTrialFailure(cause string) {
	u, t := &up.Record.Update, &up.Record.Trial
	t.Cause = phrase.Clip(cause)
	if u.Booted {
		u.Booted = false
		t.FailedRound = u.Round
		up.fail(cause)
		return
	}
	up.report(fmt.Sprintf("the node has booted into %s, which has failed: %s", t.Version, cause))
}

// retryTrial gives a version that has not passed, and still runs, a new trial.
func (up Updater) retryTrial() {
	t := &up.Record.Trial
	t.Cordoned = BarsReturnToWork(*t)
	t.Drained = t.Drained && t.Cordoned
	t.Since = up.Clock.Now().Up
	forgetFailure(t)
	t.Boots = 1
	fireTrial(t, retried)
	putOnTrial(&up.Record.Update)
	up.Clock.WakeSoon()
}

// forgetFailure readies the trial of a version for another go.
func forgetFailure(t *model.Trial) {
	t.Boots = 0
	t.Cause = ""
	t.RollbackError = ""
	t.LacksOnlyReboot = false
	t.FailedRound = 0
	t.Accepted = false
	t.MayBootAgain = false
}

// CancelTrial is what an operator's cancel does. It does not wait out a trial
// whose hook fails, and it lets a node go back to work that could not be rolled back.
func (up Updater) CancelTrial() {
	switch t := &up.Record.Trial; {
	case isStranded(*t):
		t.Accepted = t.State == model.TrialStranded
		t.EarlierStranding.Accepted = t.EarlierStranding.Version != ""
	case t.State == model.TrialRunning && !t.VersionUnread && up.Node.AfterBootFails():
		up.failTrial("the afterBoot hook has failed, and was given up on: " + up.Attempts[model.Run{Command: model.RunAfterBoot}.Key()].Err)
	}
}
