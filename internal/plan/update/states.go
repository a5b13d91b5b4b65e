package update

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// trigger is something that moves an update on.
type trigger int

const (
	alreadyRunning trigger = iota
	stagingStarts
	staged
	activationStarts
	activated
	deactivated
	bootedWithoutIt // and that is no fault of its version
	foundRunning    // whether or not it had been activated
	passed
	lost // the node has left the version again
	abandoned
)

type transition struct {
	from []model.UpdateState
	on   trigger
	to   model.UpdateState
}

// transitions is the life of one try at one version. Follow begins each try, in UpdateNew.
// It stays in UpdateActivated through the trial, whose states are in trialTransitions.
func transitions() []transition {
	type states = []model.UpdateState
	return []transition{
		{states{model.UpdateNew}, alreadyRunning, model.UpdateDone},
		{states{model.UpdateNew}, stagingStarts, model.UpdateStaging},
		{states{model.UpdateStaging}, staged, model.UpdateStaged},
		{states{model.UpdateStaged}, activationStarts, model.UpdateActivating},
		{states{model.UpdateActivating}, activated, model.UpdateActivated},
		{states{model.UpdateActivating, model.UpdateActivated}, deactivated, model.UpdateStaged},
		{states{model.UpdateStaging, model.UpdateStaged, model.UpdateActivating, model.UpdateDone}, bootedWithoutIt, model.UpdateNew},
		{states{model.UpdateNew, model.UpdateStaging, model.UpdateStaged, model.UpdateActivating, model.UpdateDone, model.UpdateFailed}, foundRunning, model.UpdateActivated},
		{states{model.UpdateActivated}, passed, model.UpdateDone},
		// A version that has gone again counts as activated without success, so that it can be abandoned. A done update cannot.
		{states{model.UpdateDone}, lost, model.UpdateActivated},
		{states{model.UpdateNew, model.UpdateStaging, model.UpdateStaged, model.UpdateActivating, model.UpdateActivated}, abandoned, model.UpdateFailed},
	}
}

// fire changes the update's state. A trigger that has no row changes nothing.
func fire(u *model.Update, on trigger) {
	for _, row := range transitions() {
		if row.on == on && slices.Contains(row.from, u.State) {
			u.State = row.to
			return
		}
	}
}
