package update

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// SetAsideHalts makes a retry count: the failures that have come before it no longer halt the update.
func SetAsideHalts(u *model.Update, halts []model.Halt) {
	if u.Retried {
		u.SetAside = slices.DeleteFunc(slices.Clone(halts), func(h model.Halt) bool { return h.Version == "" || h.Version != u.Version })
		u.Retried = false
	}
}

// HaltOf returns a failure that keeps the update from starting, or the zero value. A halt that cannot be read may be one.
func HaltOf(u model.Update, config model.Config, halts []model.Halt) model.Halt {
	if !IsUnderWay(u) || IsCarriedThrough(u, config) {
		return model.Halt{}
	}
	for _, halt := range halts {
		if halt.Unreadable() || halt.Version == u.Version && !slices.ContainsFunc(u.SetAside, halt.Equal) {
			return halt
		}
	}
	return model.Halt{}
}

// Supersedes reports whether the update makes this node's own halt out of date: its retry has come as far as the
// activation or has failed with a halt of its own, or the controller has moved the node on to another version.
// Until then the halt keeps the peers back, so that a version which is still bad harms no second node.
func Supersedes(u model.Update, halt model.Halt) bool {
	movedOn := u.Operator.Source == "" && u.Installed && halt.Version != "" && halt.Version != u.Version
	hasGoneFirst := IsActivated(u) || u.State == model.UpdateDone || HasFailed(u)
	return movedOn || hasGoneFirst && slices.ContainsFunc(u.SetAside, halt.Equal)
}
