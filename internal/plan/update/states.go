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
	bootedIntoIt
	activationCutShort // the power went before the command had ended
	abandoned
)

type transition struct {
	from []model.UpdateState
	on   trigger
	to   model.UpdateState
}

// transitions is the life of one try at one version. Follow begins each try, in UpdateNew.
func transitions() []transition {
	type states = []model.UpdateState
	return []transition{
		{states{model.UpdateNew}, alreadyRunning, model.UpdateDone},
		{states{model.UpdateNew}, stagingStarts, model.UpdateStaging},
		{states{model.UpdateStaging}, staged, model.UpdateStaged},
		{states{model.UpdateStaged}, activationStarts, model.UpdateActivating},
		{states{model.UpdateActivating}, activated, model.UpdateActivated},
		{states{model.UpdateActivating, model.UpdateActivated}, bootedIntoIt, model.UpdateDone},
		{states{model.UpdateActivating}, activationCutShort, model.UpdateStaged},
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
