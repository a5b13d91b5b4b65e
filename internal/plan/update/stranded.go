package update

import (
	"fmt"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// A node is stranded while it runs a version that has failed its trial and could not be rolled back.
// Staging another version begins a new Trial, but the node still runs the failed one, and returns to
// it if the new one fails too. Each new Trial therefore keeps the stranding, as EarlierStranding.

// StrandingOf is the trial's own stranding, or else the earlier one. It is zero if there is neither.
func StrandingOf(t model.Trial) model.Stranding {
	s := t.EarlierStranding
	if t.State != model.TrialStranded {
		return s
	}
	if s.Version == "" { // otherwise the previous version has failed too
		s.LastGood = t.Previous
	}
	s.Version = t.Version
	s.Cause = phrase.Clip(fmt.Sprintf("the rollback has failed: %s. It was needed because %s", t.RollbackError, t.Cause))
	s.Accepted = t.Accepted
	return s
}

// isStranded is false while a later version runs on trial, or is being rolled back.
func isStranded(t model.Trial) bool {
	return StrandingOf(t).Version != "" && !IsOnTrial(t) && !IsRollingBack(t)
}

func strandingKeepsOut(t model.Trial) bool {
	s := StrandingOf(t)
	return s.Version != "" && !s.Accepted
}

// IsStrandedOut reports whether the node is stranded, and no operator has put it to work.
func IsStrandedOut(t model.Trial) bool { return isStranded(t) && strandingKeepsOut(t) }

// hasLastGood reports whether the node is stranded, and its good version is not known to be gone.
func hasLastGood(t model.Trial) bool { return isStranded(t) && !StrandingOf(t).LastGoodGone }

// noteLastGoodOverwritten says that the trial's version has taken the other slot of a stranded node.
func noteLastGoodOverwritten(t *model.Trial) {
	t.EarlierStranding.LastGoodGone = t.EarlierStranding.Version != ""
}

// nextTrial is the empty trial that follows t. It keeps only what is known against the version that still runs.
func nextTrial(t model.Trial) model.Trial {
	next := model.Trial{EarlierStranding: StrandingOf(t), EarlierFailure: t.EarlierFailure, Drained: t.Drained && strandingKeepsOut(t)}
	if t.State == model.TrialFailed {
		next.EarlierFailure = t.Version
	}
	return next
}

// Stranded is closed while the node is stranded.
func Stranded(t model.Trial) rule.Verdict {
	v := rule.Open()
	if !isStranded(t) {
		return v
	}
	s := StrandingOf(t)
	var remedy string
	switch {
	case !hasLastGood(t):
		remedy = "no good version is left to go back to, so order another, or install one by hand and reboot"
	case s.LastGoodInDoubt:
		remedy = "a staging may have overwritten the last good version, so order another, or roll back by hand only if the updater shows it whole"
	case t.LacksOnlyReboot:
		remedy = "run zedkube reboot, which completes the rollback"
	default:
		remedy = "roll " + s.Version + " back by hand and reboot, or order another version (a controller must then raise retry_update.counter)"
	}
	if !s.Accepted {
		remedy += "; zedkube cancel puts the node to work as it is"
	}
	v.Block(action(model.RunRollback), ds.ReasonRollbackFailed, s.Cause, remedy)
	return v
}

// keepLastGood is closed while the update must not be staged on a stranded node. With two slots that would overwrite
// the last good version, and only a visit repairs a node without one. A controller may name versions with nobody watching.
func (up Updater) keepLastGood() rule.Verdict {
	u := up.Record.Update
	v := rule.Open()
	if u.State == model.UpdateNew && hasLastGood(up.Record.Trial) && u.Operator.Source == "" && !u.MayOverwriteLastGood {
		v.Block(action(model.RunStage), ds.ReasonRollbackFailed, u.Version+" is not staged, since that may overwrite the last good version",
			"to stage it all the same, raise retry_update.counter, or order it with zedkube update")
	}
	return v
}

// noteRescue ends an earlier stranding once the node runs neither that version nor the trial's: someone has repaired it by hand.
func (up Updater) noteRescue() {
	t, running := &up.Record.Trial, up.Memory.Running
	runsAnother := running != "" && running != t.EarlierStranding.Version && running != t.Version
	if runsAnother && !SuspendsOperations(*t) && !IsRollingBack(*t) && !IsRejected(*t) {
		t.EarlierStranding = model.Stranding{}
	}
}
