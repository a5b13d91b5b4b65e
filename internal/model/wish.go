package model

import ds "github.com/zedkube/zedkube/pkg/drainstatus"

// This file has all that passes between the ledger and the update machine, which know nothing of each other.

// Wish is the release that the node should run. The zero value wants nothing.
type Wish struct {
	Params
	// Held keeps it from being staged, and from being activated.
	Held bool
	// Insists lets it overwrite the last good slot of a stranded node, and take a server back across a minor version.
	Insists bool
}

// MayActivate reports whether the release may be made the next to boot.
func (w Wish) MayActivate() bool { return !w.Held && !w.StageOnly }

// ReleaseResult is something that has come of a release.
type ReleaseResult struct {
	Release
	Event ReleaseEvent
	// Reason and Cause are set for a failure.
	Reason ds.Reason
	Cause  string
}

// ReleaseEvent is what has come of a release.
type ReleaseEvent int

// The events.
const (
	ReleaseAlreadyRuns ReleaseEvent = iota
	ReleaseTrialBegins
	ReleasePassed
	ReleaseFailed
	// ReleaseFailedWithoutAPI is a trial that has run out while no API server was up, which may be no fault of the release.
	ReleaseFailedWithoutAPI
	ReleaseRolledBack // after it has failed
	ReleaseStranded   // after it has failed
	// The rest follow a success. The node has fallen back on the other slot, has been moved on by
	// other means, or has been given something else: a release that was staged, or a new installation.
	ReleaseFellBack
	ReleaseMovedOn
	ReleaseDisplaced
)

// NextBoot is what a reboot that nobody has ordered for the update would do to it.
type NextBoot struct {
	// SuspectSentinels are the sources whose request may be the updater's doing.
	SuspectSentinels []string
	// Starts is the release that the boot may start before its time, if there is one. Disarming is set while that is being undone.
	Starts    Release
	Disarming bool
	// UpdaterAtWork is set while a command of the updater runs or is due, or the reboot that follows one is.
	UpdaterAtWork bool
	// IsHarmless is set if no release is on its way, and none may boot.
	IsHarmless bool
}
