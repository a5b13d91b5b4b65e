package update

import (
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/hold"
	"github.com/zedkube/zedkube/internal/plan/rule"
)

// advanceStaging takes a new update as far as UpdateStaged, while the node works.
func (up Updater) advanceStaging(reading model.Attempt) rule.Verdict {
	u, t := &up.Record.Update, up.Record.Trial
	if SuspendsOperations(t) || IsRollingBack(t) { // staging would overwrite the version to go back to
		return working(model.RunStage, "staging "+u.Version+" when the trial of "+t.Version+" is over")
	}
	hasBegun := up.Attempts[model.Run{Command: model.RunStage}.Key()].Version == up.round() // its result must still be taken in
	if v := hold.BadConfig(up.Config.Mistake); !v.IsOpen() && !hasBegun {
		return v
	}
	if u.State == model.UpdateNew && reading.Version == up.readBeforeStaging() && reading.Succeeded() {
		up.checkBeforeStaging(strings.TrimSpace(reading.Output))
	}
	if u.State == model.UpdateStaging {
		return up.stage()
	}
	return up.stagingVerdict()
}

func (up Updater) stagingVerdict() rule.Verdict {
	u := up.Record.Update
	if u.State == model.UpdateNew {
		return working(model.RunStage, "preparing the update to "+u.Version)
	}
	return working(model.RunStage, "staging "+u.Version+" while the node works")
}

func (up Updater) checkBeforeStaging(running string) {
	u, t := &up.Record.Update, up.Record.Trial
	isHalted := u.HaltedBy.Node != ""
	switch {
	case running == u.Version && t.Version == running && IsRejected(t) && !isHalted:
		up.retryTrial()
	case running == u.Version && !isStranded(t) && running != t.EarlierFailure:
		fire(u, alreadyRunning)
	case isHalted, !up.keepLastGood().IsOpen(): // it waits in UpdateNew, and the status names either cause
	case !up.Config.Commands[model.RunStage] && !up.Config.Commands[model.RunActivate]:
		up.fail("neither actions.stageUpdate nor actions.activateUpdate is configured")
	default:
		fire(u, stagingStarts)
		u.From = running
	}
}

func (up Updater) stage() rule.Verdict {
	u, t := &up.Record.Update, &up.Record.Trial
	if download := up.download(); !download.IsOpen() {
		return download
	}
	if up.isDisarming() {
		return working(model.RunDeactivate, "undoing an earlier activation")
	}
	*t = nextTrial(*t)
	t.State = model.TrialStaged
	t.Version = u.Version
	t.Previous = u.From
	t.MayHaveTouchedFile = true
	t.MayHaveSwayedCommand = true
	t.EarlierStranding.LastGoodInDoubt = t.EarlierStranding.Version != ""
	if !up.Recorded.IsOpen() { // a boot into the version must find the trial on the disk
		return up.Recorded
	}
	if up.isMarkingGood() {
		return working(model.RunMarkGood, "marking this boot good, before the other slot is written")
	}
	v, err := up.install(model.RunStage, up.stagingVerdict())
	switch {
	case err != nil:
		up.fail("staging has failed: " + err.Error())
	case !v.IsOpen():
		return v
	default:
		fire(u, staged)
		up.afterStaging()
	}
	return up.stagingVerdict()
}

// afterStaging takes back an activation that came with the staging, if it can be made again after the drain.
func (up Updater) afterStaging() {
	switch t := &up.Record.Trial; {
	case !up.Config.Commands[model.RunActivate]:
		fireTrial(t, armed)
	case CanUndo(up.Config) && up.Config.Commands[model.RunStage]:
		fireTrial(t, disarmingStarts)
	}
	up.Clock.WakeSoon() // for undoActivation
}

// stageAgain follows a boot that has not started the version. Some updaters discard what is staged then.
func (up Updater) stageAgain() {
	u := &up.Record.Update
	fire(u, bootedWithoutIt)
	u.Round++
	u.ImagePath = ""
	u.Installed = false
	up.Queue.Announce(model.NormalEvent("UpdateRestaged", "the node has booted, and does not run "+u.Version+", so that is staged again"))
}
