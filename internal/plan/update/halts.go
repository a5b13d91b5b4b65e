package update

import (
	"github.com/zedkube/zedkube/internal/model"
)

// NoteHalts looks for a failure of the update's version on some node. A halt that
// cannot be read may be one. A retry sets aside the failures that have come before it.
func NoteHalts(u *model.Update, halts []model.Halt) {
	u.HaltedBy = model.Halt{}
	for _, halt := range halts {
		ofThisVersion := u.Version != "" && halt.Version == u.Version
		if ofThisVersion && u.Retried && halt.At.After(u.RetriedSince) {
			u.RetriedSince = halt.At
		}
		applies := halt.Unreadable() || ofThisVersion && halt.At.After(u.RetriedSince)
		if applies && IsUnderWay(*u) && !IsActivated(*u) {
			u.HaltedBy = halt
		}
	}
	u.Retried = false
}

// Supersedes reports whether the update makes this node's own halt out of date:
// that version is being retried, or the node has come to run another.
func Supersedes(u model.Update, halt model.Halt) bool {
	if halt.Version == u.Version {
		return halt.Version != "" && !halt.At.After(u.RetriedSince)
	}
	return halt.Version != "" && u.State == model.UpdateDone
}
