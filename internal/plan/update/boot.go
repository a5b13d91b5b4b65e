package update

import (
	"fmt"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// maxBoots is how often a node may boot into a version without passing or rolling back.
// Each boot starts the time limit again, so a version that keeps crashing would never reach it.
const maxBoots = 3

// AdoptOlder fills in the trial of a version that an older agent has staged or activated.
func AdoptOlder(record *model.Record) {
	u := record.Update
	if record.Trial.State != model.TrialNone {
		return
	}
	switch {
	case IsActivated(u):
		record.Trial = model.Trial{State: model.TrialArmed, Version: u.Version, VersionUnread: u.Booted, Cordoned: u.Booted, Since: record.FirstSeenUptime}
	case u.State == model.UpdateStaged, u.State == model.UpdateStaging && !hasImage(u):
		record.Trial = model.Trial{State: model.TrialStaged, Version: u.Version, Previous: u.From}
	}
}

// NoteBoot has the running version checked, if the boot may have changed it.
func NoteBoot(record *model.Record, wasCordoned, wasDrained bool) {
	u, t := &record.Update, &record.Trial
	u.Booted = IsActivated(*u)
	answerSentinelsSetAside(record)
	if t.State != model.TrialNone && t.State != model.TrialConfirmed {
		wasKeptOut := WantsCordon(*t) && BarsReturnToWork(*t)
		t.Cordoned = wasKeptOut || wasCordoned
		t.Joined = false
		t.LacksOnlyReboot = false
		t.Drained = wasDrained || t.Drained && wasKeptOut
		t.VersionUnread = true
		t.VersionOverdue = false
		t.Since = record.FirstSeenUptime
	}
}

func isVersionUnknown(t model.Trial) bool { return t.VersionUnread || t.VersionOverdue }

// readVersion reads the running version once in each run of the agent, and again before each staging.
func (up Updater) readVersion() (attempt model.Attempt) {
	u := up.Record.Update
	run := model.Run{Command: model.RunOSVersion, Operation: ds.Update, OSVersion: u.Version}
	switch {
	case isVersionUnknown(up.Record.Trial):
		attempt = up.Queue.RunToSuccess(run, "after the boot", time.Minute)
	case u.State == model.UpdateNew:
		attempt = up.Queue.RunToSuccess(run, up.readBeforeStaging(), 5*time.Minute)
	case up.Memory.Running == "" && up.Config.Commands[model.RunOSVersion]:
		attempt = up.Queue.RunToSuccess(run, "at the start", time.Hour)
	}
	if attempt.Succeeded() {
		up.Memory.Running = strings.TrimSpace(attempt.Output)
	}
	return attempt
}

func (up Updater) readBeforeStaging() string { return "before round " + up.round() }

// checkBoot finds out what a boot has made of the trial.
func (up Updater) checkBoot(reading model.Attempt) rule.Verdict {
	t := &up.Record.Trial
	switch {
	case reading.Succeeded():
		t.VersionUnread = false
		up.noteRunning(strings.TrimSpace(reading.Output))
	case reading.Failed() && up.Clock.Passed(t.Since+min(up.Config.StallTimeout, up.Config.TrialTimeout)):
		t.VersionUnread = false
		t.VersionOverdue = true
		up.noteUnknownVersion("the version that runs after the boot is unknown: " + reading.Err)
	default:
		return working(model.RunOSVersion, "reading the version that runs now")
	}
	return rule.Open()
}

// checkOverdueVersion judges a version that has been read only after checkBoot gave up. A rollback that has begun ends first.
func (up Updater) checkOverdueVersion() {
	t := &up.Record.Trial
	if !t.VersionOverdue || up.Memory.Running == "" || IsRollingBack(*t) {
		return
	}
	t.VersionOverdue = false
	t.Since = up.Clock.Now().Up
	if !BarsReturnToWork(*t) { // it may have gone to work meanwhile
		t.Cordoned = false
		t.Drained = false
	}
	up.noteRunning(up.Memory.Running)
	up.Clock.WakeSoon() // for the reading before a staging
}

func (up Updater) noteRunning(running string) {
	u, t := &up.Record.Update, &up.Record.Trial
	isPrevious := running == t.Previous || t.Previous == "" || running == t.EarlierStranding.LastGood
	switch {
	case running == t.Version:
		up.noteBootIntoVersion()
	case isPrevious && isLeft(*t):
		t.Previous = running // it differs after a rollback by hand
	case isPrevious, !isUnbooted(*t) && !isLeft(*t):
		up.noteBootIntoOther(running)
	case u.Booted: // the image is not what its name says, but it is a new one
		t.Version = running
		fireTrial(t, bootedIntoVersion)
		up.failTrial(fmt.Sprintf("the node has come back on %q", running))
	default: // an unexpected version, perhaps one that was staged earlier, needs a trial too
		t.Version = running
		up.noteBootIntoVersion()
	}
}

func (up Updater) noteBootIntoVersion() {
	t := &up.Record.Trial
	noteLastGoodOverwritten(t)
	if isLeft(*t) {
		forgetFailure(t)
	}
	t.Boots++
	switch {
	case t.State == model.TrialDraining, t.State == model.TrialRebooting:
		up.strand(bootedIntoVersion, "the node has come back on "+t.Version+" again")
	case t.State == model.TrialRollingBack && t.Boots > 2*maxBoots:
		up.strand(rollbackFailed, "the node keeps booting before the rollback has ended")
	case t.State == model.TrialRollingBack, IsRejected(*t): // they go on
	default:
		if t.Boots == 1 {
			up.Queue.Announce(model.NormalEvent("TrialStarted", "the node runs "+t.Version+" on trial"))
		}
		fireTrial(t, bootedIntoVersion)
		up.followBootedVersion()
		if t.Boots > maxBoots {
			up.failTrial(fmt.Sprintf("the node has booted %d times without passing its trial", t.Boots))
		}
	}
}

// followBootedVersion has an update to another version begin again, since it was staged beside the version that ran before this boot.
func (up Updater) followBootedVersion() {
	u := &up.Record.Update
	controllerStillWantsIt := u.State == model.UpdateDone && u.Operator.Source == ""
	switch {
	case u.Version == up.Record.Trial.Version:
		putOnTrial(u)
	case u.State == model.UpdateStaging, u.State == model.UpdateStaged, controllerStillWantsIt:
		up.stageAgain()
	}
}

// putOnTrial makes the update's end that of the trial.
func putOnTrial(u *model.Update) {
	fire(u, foundRunning)
	u.Booted = true
}

func (up Updater) noteBootIntoOther(running string) {
	u, t := &up.Record.Update, &up.Record.Trial
	cause := fmt.Sprintf("the node has come back on %q", running)
	switch {
	case IsOnTrial(*t): // the bootloader has gone back by itself
		up.recordTrialFailure(cause)
	case u.State == model.UpdateActivated:
		u.Booted = false
		up.fail(cause)
	case u.State == model.UpdateActivating, u.State == model.UpdateStaged:
		u.Booted = false
		up.stageAgain()
	}
	rollbackHasRun := t.State == model.TrialDraining || t.State == model.TrialRebooting
	wasOnlyStaged := t.State == model.TrialStaged
	fireTrial(t, bootedIntoOther)
	t.Previous = running
	t.MayBootAgain = isLeft(*t) && !rollbackHasRun && !wasOnlyStaged // it may still be first in the boot order
	if t.State == model.TrialRolledBack {
		up.Queue.Announce(model.WarningEvent("RolledBack", "the node runs "+running+" again, in place of "+t.Version))
		up.amendFailure("; the node runs " + running + " again")
	}
}

// noteUnknownVersion takes an activated version for the one that runs, since the
// command worked before it was staged.
func (up Updater) noteUnknownVersion(cause string) {
	u, t := &up.Record.Update, &up.Record.Trial
	switch {
	case IsRollingBack(*t):
		up.strand(rollbackFailed, cause)
	case IsOnTrial(*t), u.Booted && u.State == model.UpdateActivated:
		fireTrial(t, bootedIntoVersion)
		up.failTrial(cause)
	case isUnbooted(*t) && u.Version == t.Version && u.State != model.UpdateFailed:
		u.Booted = false
		up.fail(cause)
	}
}

// checkStillRunning fails an update whose version has gone again after its confirmation.
// Once an operator's update is done, the node may be moved on by other means.
func (up Updater) checkStillRunning() {
	u, running := &up.Record.Update, up.Memory.Running
	if u.State != model.UpdateDone || !u.Installed || running == "" || running == u.Version {
		return
	}
	isControllers := u.Operator.Source == "" && u.From != "" // an older agent, which confirms nothing, leaves From empty
	if isControllers || running == u.From {
		fire(u, lost)
		up.fail(fmt.Sprintf("it was confirmed, but the node now runs %q", running))
	}
}
