package update

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// trialTrigger is something that moves a trial on.
type trialTrigger int

const (
	armed trialTrigger = iota
	disarmingStarts
	disarmed
	withdrawn
	bootedIntoVersion
	bootedIntoOther
	healthy
	confirmed
	failedWithoutRollback
	rollbackStarts
	rebootIsSafe
	drainIsNeeded
	rollbackFailed
	retried
)

type trialStates = []model.TrialState

type trialTransition struct {
	from trialStates
	on   trialTrigger
	to   model.TrialState
}

func unbootedStates() trialStates {
	return trialStates{model.TrialStaged, model.TrialArmed, model.TrialDisarming}
}

// leftStates are those of a version that does not run, but may still be installed.
func leftStates() trialStates { return trialStates{model.TrialNotStarted, model.TrialRolledBack} }

func rejectedStates() trialStates { return trialStates{model.TrialFailed, model.TrialStranded} }

func testingStates() trialStates { return trialStates{model.TrialRunning, model.TrialConfirming} }

func rollbackStates() trialStates {
	return trialStates{model.TrialRollingBack, model.TrialDraining, model.TrialRebooting}
}

// trialTransitions is the life of a version on the host. Staging begins it, in TrialStaged.
// Only a retry, or a boot into the version that the agent has not arranged, leads from a rollback to another trial.
func trialTransitions() []trialTransition {
	rebootDue := trialStates{model.TrialDraining, model.TrialRebooting}
	return []trialTransition{
		// Before the boot.
		{unbootedStates(), armed, model.TrialArmed},
		{unbootedStates(), disarmingStarts, model.TrialDisarming},
		{trialStates{model.TrialDisarming}, disarmed, model.TrialStaged},
		{trialStates{model.TrialDisarming}, withdrawn, model.TrialNotStarted},

		// The trial.
		{slices.Concat(unbootedStates(), testingStates(), leftStates()), bootedIntoVersion, model.TrialRunning},
		{unbootedStates(), bootedIntoOther, model.TrialNotStarted},
		{trialStates{model.TrialRunning}, healthy, model.TrialConfirming},
		{trialStates{model.TrialConfirming}, confirmed, model.TrialConfirmed},
		{testingStates(), failedWithoutRollback, model.TrialFailed},

		// The rollback.
		{testingStates(), rollbackStarts, model.TrialRollingBack},
		{trialStates{model.TrialRollingBack}, rebootIsSafe, model.TrialRebooting},
		{trialStates{model.TrialRollingBack}, drainIsNeeded, model.TrialDraining},
		{slices.Concat(testingStates(), rollbackStates(), rejectedStates()), bootedIntoOther, model.TrialRolledBack},
		{rebootDue, bootedIntoVersion, model.TrialStranded},
		{rollbackStates(), rollbackFailed, model.TrialStranded},
		{rejectedStates(), retried, model.TrialRunning},
	}
}

// fireTrial changes the trial's state. A trigger that has no row changes nothing.
func fireTrial(t *model.Trial, on trialTrigger) {
	for _, row := range trialTransitions() {
		if row.on == on && slices.Contains(row.from, t.State) {
			t.State = row.to
			return
		}
	}
}

func isUnbooted(t model.Trial) bool { return slices.Contains(unbootedStates(), t.State) }

func isLeft(t model.Trial) bool { return slices.Contains(leftStates(), t.State) }

// IsOnTrial reports whether the version runs, and has neither been confirmed nor failed.
func IsOnTrial(t model.Trial) bool { return slices.Contains(testingStates(), t.State) }

// IsRollingBack reports whether a rollback has begun, and has not ended.
func IsRollingBack(t model.Trial) bool { return slices.Contains(rollbackStates(), t.State) }

// IsRejected reports whether the version still runs, although its trial has ended without a confirmation.
func IsRejected(t model.Trial) bool { return slices.Contains(rejectedStates(), t.State) }

// SuspendsOperations reports whether the node must neither go back to work nor start an operation.
func SuspendsOperations(t model.Trial) bool {
	return t.VersionUnread || IsOnTrial(t) || t.State == model.TrialRollingBack || t.State == model.TrialRebooting
}

// BarsReturnToWork reports whether the node must not go back to work.
func BarsReturnToWork(t model.Trial) bool {
	return SuspendsOperations(t) || t.Cordoned && t.State == model.TrialDraining || strandingKeepsOut(t)
}

// WantsCordon reports whether the node has been out of work since before a trial's boot, or is out because it is stranded.
func WantsCordon(t model.Trial) bool { return t.Cordoned || strandingKeepsOut(t) }
