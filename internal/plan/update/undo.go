package update

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// CanUndo reports whether an activation can be taken back.
func CanUndo(config model.Config) bool { return config.Commands[model.RunDeactivate] }

// IsCarriedThrough reports whether it is too late to withdraw the update.
func IsCarriedThrough(u model.Update, config model.Config) bool {
	return u.Booted || IsActivated(u) && !CanUndo(config)
}

// undoActivation makes the running version the next to boot again, once the staged one is not
// wanted, or not yet. Where that cannot be done, it warns. Its verdict has only warnings.
func (up Updater) undoActivation() rule.Verdict {
	u, t := &up.Record.Update, &up.Record.Trial
	v := rule.Open()
	switch {
	case isVersionUnknown(*t) || up.Irrevocable:
		return v
	case t.MayBootAgain && CanUndo(up.Config):
		return up.disarm(false)
	case !isUnbooted(*t):
		return v
	}
	isWanted := u.Version == t.Version && u.State != model.UpdateFailed
	isDeferred := !u.Activate || u.HaltedBy.Node != ""
	switch {
	case !CanUndo(up.Config):
	case !isWanted:
		fireTrial(t, disarmingStarts)
	case IsActivated(*u) && isDeferred:
		up.takeActivationBack()
	}
	if t.State == model.TrialDisarming && CanUndo(up.Config) {
		return up.disarm(isWanted)
	}
	if t.State == model.TrialArmed && (!isWanted || isDeferred && !IsActivated(*u)) {
		v.Warn(action(model.RunActivate), ds.ReasonStillActivated, "any boot may start "+t.Version+", which would then be on trial",
			"set actions.deactivateUpdate, or make the running version the next to boot by hand")
	}
	return v
}

func (up Updater) takeActivationBack() {
	u := &up.Record.Update
	fire(u, deactivated)
	u.Round++
	if up.Config.Commands[model.RunActivate] { // otherwise nothing would activate it again
		fireTrial(&up.Record.Trial, disarmingStarts)
	}
}

func (up Updater) disarm(isWanted bool) rule.Verdict {
	t := &up.Record.Trial
	v := rule.Open()
	if up.isRunning(model.RunStage, model.RunActivate) { // either may yet activate it
		return v
	}
	// Staging and a withdrawal may each call for it in one round.
	stepID := up.round() + " " + string(up.Record.Update.State)
	attempt := up.Queue.RunToSuccess(up.trialCommand(model.RunDeactivate), stepID, time.Minute)
	switch {
	case attempt.Succeeded() && isLeft(*t):
		t.MayBootAgain = false
	case attempt.Succeeded() && isWanted:
		fireTrial(t, disarmed)
	case attempt.Succeeded():
		fireTrial(t, withdrawn)
	case attempt.Failed():
		v.Warn(action(model.RunDeactivate), ds.ReasonStillActivated, "any boot may start "+t.Version+": "+attempt.Err, "it is tried again by itself; correct actions.deactivateUpdate")
	}
	return v
}

func needsDisarming(t model.Trial) bool { return t.State == model.TrialDisarming || t.MayBootAgain }

// isDisarming reports whether staging and activation must wait, lest their work be undone. One that fails holds nothing up.
func (up Updater) isDisarming() bool {
	last := up.Attempts[model.Run{Command: model.RunDeactivate}.Key()]
	isDue := needsDisarming(up.Record.Trial) && CanUndo(up.Config) && !last.Failed()
	return last.Running || isDue || up.Queue.Starts(model.Run{Command: model.RunDeactivate})
}
