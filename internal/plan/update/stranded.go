package update

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// A node is stranded while it runs a version that has failed its trial and could not be rolled back.
// Staging another version begins a new Trial, but the node still runs the failed one, and returns to
// it if the new one fails too. Each new Trial therefore keeps the stranding, as EarlierStranding.

// StrandingOf is the trial's own stranding, or else the earlier one. It is zero if there is neither.
func StrandingOf(t model.Trial) model.Stranding {
	if t.State == model.TrialStranded {
		return model.Stranding{Version: t.Version, Previous: t.Previous, Cause: t.Cause, Cordoned: t.Cordoned}
	}
	return t.EarlierStranding
}

// isStranded is false while a later version runs on trial, or is being rolled back.
func isStranded(t model.Trial) bool {
	return StrandingOf(t).Version != "" && !IsOnTrial(t) && !IsRollingBack(t)
}

// nextTrial is the empty trial that follows t. It keeps only the stranding.
func nextTrial(t model.Trial) model.Trial {
	stranding := StrandingOf(t)
	return model.Trial{EarlierStranding: stranding, Drained: t.Drained && stranding.Cordoned}
}

// Stranded is closed while the node is stranded.
func Stranded(t model.Trial) verdict.Verdict {
	v := verdict.Open()
	if s := StrandingOf(t); isStranded(t) {
		v.Block(action(model.RunRollback), ds.ReasonRollbackFailed, s.Cause,
			"roll "+s.Version+" back by hand and reboot, or order another version, from a controller followed by a retry; zedkube cancel puts the node to work as it is")
	}
	return v
}

// keepLastGood is closed while the update must not be staged on a stranded node. With two slots that would overwrite
// the last good version, and only a visit repairs a node without one. A controller may name versions with nobody watching.
func (up Updater) keepLastGood() verdict.Verdict {
	u := up.Record.Update
	v := verdict.Open()
	if u.State == model.UpdateNew && isStranded(up.Record.Trial) && u.Operator.Source == "" && !u.MayOverwriteLastGood {
		v.Block(action(model.RunStage), ds.ReasonRollbackFailed, u.Version+" is not staged, since that may overwrite the last good version",
			"to stage it all the same, raise retry_update.counter, or order it with zedkube update")
	}
	return v
}

// noteRescue ends a stranding that a later trial has kept, once the node runs the last good version again.
func (up Updater) noteRescue() {
	t, running := &up.Record.Trial, up.Memory.Running
	isLastGood := running != "" && running == t.EarlierStranding.Previous && running != t.EarlierStranding.Version
	if isLastGood && !SuspendsOperations(*t) && !IsRollingBack(*t) && !IsRejected(*t) {
		t.EarlierStranding = model.Stranding{}
	}
}
