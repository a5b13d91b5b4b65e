package model

import "time"

// Trial follows the version that the host's updater was last given, until it is confirmed
// or replaced. It outlasts the Update that brought it, since any boot may start that version.
//
// Older agents drop it from the record. Update therefore says on its own what they must do: it
// stays activated through the trial, and has failed before a rollback starts.
type Trial struct {
	State   TrialState `json:"state,omitempty"`
	Version string     `json:"version,omitempty"`
	// Previous is the version that ran before, or that the node has left Version for. It is empty if an older agent has done the staging.
	Previous string `json:"previous,omitempty"`
	// VersionUnread is set from a boot until the version that runs has been read.
	VersionUnread bool `json:"versionUnread,omitempty"`
	// VersionOverdue takes over from it when the agent stops waiting for that. A later reading is still judged.
	VersionOverdue bool `json:"versionOverdue,omitempty"`
	// MayBootAgain is set if the bootloader has left Version by itself, until it has been deactivated.
	MayBootAgain bool `json:"mayBootAgain,omitempty"`
	// MayHaveTouchedFile is set from the start of an updater's command until the sentinel file has been looked at after its end.
	MayHaveTouchedFile bool `json:"mayHaveTouchedFile,omitempty"`
	// MayHaveSwayedCommand is the same for the sentinel command, which is asked far less often.
	MayHaveSwayedCommand bool `json:"mayHaveSwayedCommand,omitempty"`
	// Boots counts those into Version.
	Boots int `json:"boots,omitempty"`
	// Cordoned is set if the agent had taken the node out of work before the boot, and has kept it out since.
	Cordoned bool `json:"cordoned,omitempty"`
	// Drained is set if the node was empty then, too.
	Drained bool `json:"drained,omitempty"`
	// Joined is set once the cluster has shown the node in this boot. It may run VMs from then on, even if the API goes away.
	Joined bool `json:"joined,omitempty"`
	// Since is the uptime from which the time limit of the State counts.
	Since time.Duration `json:"since,omitempty"`
	// Cause is why it has not passed.
	Cause string `json:"cause,omitempty"`
	// RollbackError is why it has ended in TrialStranded. Accepted is as in a Stranding.
	RollbackError string `json:"rollbackError,omitempty"`
	Accepted      bool   `json:"accepted,omitempty"`
	// LacksOnlyReboot is set if it is stranded although the previous version is the next to boot.
	LacksOnlyReboot bool `json:"lacksOnlyReboot,omitempty"`
	// FailedRound is the Round of the Update that has failed with it, if one has.
	FailedRound int `json:"failedRound,omitempty"`
	// EarlierStranding is set if Version was staged on a stranded node. It stays until a trial has passed, or someone has booted a third version.
	EarlierStranding Stranding `json:"earlierStranding,omitzero"`
	// EarlierFailure is the version that had ended in TrialFailed when Version was staged. It stays until a trial has passed.
	EarlierFailure string `json:"earlierFailure,omitempty"`
}

// Stranding is what later trials keep of one that has ended in TrialStranded.
type Stranding struct {
	Version string `json:"version,omitempty"`
	// Cause says why the trial and its rollback have failed.
	Cause string `json:"cause,omitempty"`
	// Accepted is set once an operator has put the node to work on Version.
	Accepted bool `json:"accepted,omitempty"`
	// LastGood is the version that the rollback was meant to bring back.
	LastGood string `json:"lastGood,omitempty"`
	// LastGoodInDoubt is set before another version is staged. A staging that fails may have overwritten it, or a part of it.
	LastGoodInDoubt bool `json:"lastGoodInDoubt,omitempty"`
	// LastGoodGone is set once another version has been installed over the last good one.
	LastGoodGone bool `json:"lastGoodGone,omitempty"`
}

// TrialState is a step of a Trial. The table of transitions is in package update.
type TrialState string

// The states of a trial.
const (
	TrialNone TrialState = ""
	// TrialStaged may start with any boot, since many updaters activate as they stage.
	TrialStaged TrialState = "staged"
	// TrialArmed is meant to start with the next boot.
	TrialArmed TrialState = "armed"
	// TrialDisarming makes the running version the next to boot again.
	TrialDisarming TrialState = "disarming"
	// TrialNotStarted has been withdrawn, or a boot has passed it over. It may still be installed, and a bootloader may fall back on it.
	TrialNotStarted TrialState = "notStarted"

	// TrialRunning runs the version, and waits for the node to be healthy.
	TrialRunning    TrialState = "running"
	TrialConfirming TrialState = "confirming"
	TrialConfirmed  TrialState = "confirmed"
	// TrialFailed has not passed, and no rollback is configured.
	TrialFailed TrialState = "failed"

	// TrialRollingBack makes the previous version the next to boot.
	TrialRollingBack TrialState = "rollingBack"
	// TrialDraining has asked for the rollback's reboot like anyone else, since the node may be at work.
	TrialDraining TrialState = "draining"
	// TrialRebooting has started the rollback's reboot, or is about to.
	TrialRebooting  TrialState = "rebooting"
	TrialRolledBack TrialState = "rolledBack"
	// TrialStranded could not be rolled back, and is not tried again.
	TrialStranded TrialState = "stranded"
)
