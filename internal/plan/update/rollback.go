package update

import (
	"fmt"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// rollBack runs the command. After a boot it runs again only if the failed version still runs.
func (up Updater) rollBack() rule.Verdict {
	t := &up.Record.Trial
	if !up.Recorded.IsOpen() { // only the record keeps a rollback from being repeated
		return up.Recorded
	}
	whileRunning := rule.Working(action(model.RunRollback), ds.ReasonRollingBack, "rolling "+t.Version+" back: "+t.Cause)
	command, err := up.runOnce(up.trialCommand(model.RunRollback), t.Since.String(), whileRunning)
	othersReboot := !up.Config.Commands[model.RunReboot] // and they may ask for a drain first
	switch {
	case err != nil:
		up.strand(rollbackFailed, err.Error())
	case !command.IsOpen():
		return command
	case up.Node.MayBeAtWork() || othersReboot:
		fireTrial(t, drainIsNeeded)
	default:
		if v := up.awaitInhibitors(); !v.IsOpen() {
			return v
		}
		fireTrial(t, rebootIsSafe)
		t.Since = up.Clock.Now().Up
	}
	return rule.Open()
}

type rollbackInhibited struct{ rule.Condition }

// awaitInhibitors gives another program time to finish, since it may be writing firmware.
// The wait ends, because on a version that has failed the program may never do so.
func (up Updater) awaitInhibitors() rule.Verdict {
	limit := up.Config.StallTimeout
	v := up.Node.Inhibitors("wait: the rollback goes past it after " + phrase.Duration(limit))
	if v.IsOpen() || up.Clock.Lasted(rollbackInhibited{}, limit) {
		return rule.Open()
	}
	return v
}

// reboot needs no drain, no turn and no API: nothing runs on the node. If a restarted
// agent runs the command again, that is still one reboot.
func (up Updater) reboot() rule.Verdict {
	t := up.Record.Trial
	if !up.Config.Commands[model.RunReboot] {
		return up.awaitRebootByOthers()
	}
	limit := up.Config.ActionTimeout
	if up.timeIsUp(limit) {
		up.strandBeforeReboot("the node is still up after " + phrase.Duration(limit))
		return rule.Open()
	}
	if v := rule.All(up.Recorded, up.Node.MayReboot()); !v.IsOpen() {
		return v
	}
	run := up.trialCommand(model.RunReboot)
	run.PassesInhibitors = true
	attempt := up.Queue.RunToSuccess(run, "rollback at "+t.Since.String(), rule.NoRetry)
	if attempt.Failed() && !attempt.Signalled { // a shutdown kills the command that has started it
		up.strandBeforeReboot("the reboot action has failed: " + attempt.Err)
		return rule.Open()
	}
	return rule.Working(action(model.RunReboot), ds.ReasonRollingBack, "rebooting to leave "+t.Version+": "+t.Cause)
}

func (up Updater) awaitRebootByOthers() rule.Verdict {
	v := rule.Open()
	v.Block(action(model.RunReboot), ds.ReasonRollingBack, "the next boot leaves "+up.Record.Trial.Version+", but actions.reboot is empty", "reboot the node")
	return v
}

// awaitDrain follows the request of RollbackRequests.
func (up Updater) awaitDrain() rule.Verdict {
	if request.IsSpent(up.Record, rollbackRequest(up.Record.Trial)) {
		up.strandBeforeReboot("its reboot has failed or been cancelled")
	}
	return rule.Open()
}

// RollbackRequests lists the request for a rollback's reboot, on a node that must be drained first.
func RollbackRequests(t model.Trial) model.RequestList {
	if t.State != model.TrialDraining || t.VersionUnread {
		return model.RequestList{}
	}
	return model.RequestList{Requests: []model.Request{rollbackRequest(t)}}
}

// rollbackRequest may skip the drain only if the node has never joined the cluster in this boot. Joining makes it a new request.
func rollbackRequest(t model.Trial) model.Request {
	return model.Request{
		Source: "rollback", List: request.RollbackList, ID: fmt.Sprint(t.Since, t.Joined), Operation: ds.Reboot, Detail: "to leave " + t.Version,
		Overrides: model.Overrides{SkipWindow: true, WithoutAPI: !t.Joined},
	}
}

// strand ends a rollback that has failed.
func (up Updater) strand(on trialTrigger, cause string) {
	t := &up.Record.Trial
	fireTrial(t, on)
	t.RollbackError = phrase.Clip(cause)
	runs := "still runs"
	if up.Memory.Running == "" {
		runs = "may still run"
	}
	message := phrase.Clip(fmt.Sprintf("the node %s %s, and %s", runs, t.Version, StrandingOf(*t).Cause))
	failure := ds.Failure{Reason: ds.ReasonRollbackFailed, Message: message, At: up.Clock.Now().Wall.UTC()}
	if up.Record.Failure == nil {
		up.Record.Failure = &model.Failure{}
	}
	up.Record.Failure.Failure = failure
	up.Queue.Announce(model.WarningEvent("RollbackFailed", message))
}

// strandBeforeReboot ends a rollback whose command has succeeded.
func (up Updater) strandBeforeReboot(cause string) {
	up.strand(rollbackFailed, cause)
	up.Record.Trial.LacksOnlyReboot = true
}

// amendFailure adds to the published failure of an update how its rollback has ended.
func (up Updater) amendFailure(end string) {
	failure := up.Record.Failure
	if failure == nil {
		return
	}
	switch failure.Reason {
	case ds.ReasonUpdateFailed:
		failure.Message = phrase.Clip(failure.Message + end)
	case ds.ReasonRollbackFailed:
		failure.Reason = ds.ReasonUpdateFailed
		failure.Message = phrase.Clip("the update to " + up.Record.Trial.Version + " has failed" + end)
	}
}

// RollbackOutcome says why the update was to be rolled back and how that has ended, or "" if it has not.
func RollbackOutcome(record model.Record) string {
	t := record.Trial
	if t.FailedRound != record.Update.Round { // the trial is that of another update
		return ""
	}
	switch t.State {
	case model.TrialRolledBack:
		return phrase.Clip("it has been rolled back, because " + t.Cause)
	case model.TrialStranded:
		return StrandingOf(t).Cause
	}
	return ""
}
