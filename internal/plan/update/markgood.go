package update

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// markBootGood tells the bootloader that this boot has worked. A bootloader that counts tries
// would otherwise leave this version, perhaps for none. Its verdict has only warnings.
func (up Updater) markBootGood() rule.Verdict {
	v := rule.Open()
	if !up.lacksGoodMark() || mayNeedFallback(up.Record.Trial) {
		return v
	}
	attempt := up.Queue.RunToSuccess(model.Run{Command: model.RunMarkGood}, "", time.Minute)
	if attempt.Succeeded() {
		up.Memory.markedGood = true
		up.Clock.WakeSoon() // for a staging that waits
	}
	if attempt.Failed() {
		v.Warn(action(model.RunMarkGood), ds.ReasonActionFailed, "the next boot may leave this version: "+attempt.Err, "it is tried again by itself; check the updater")
	}
	return v
}

func (up Updater) lacksGoodMark() bool {
	return up.Config.Commands[model.RunMarkGood] && !up.Memory.markedGood
}

// mayNeedFallback reports whether the node may be better off on the other version: the
// one that runs has yet to pass, or has failed while the other is known to be whole.
func mayNeedFallback(t model.Trial) bool {
	hasYetToPass := isVersionUnknown(t) || IsOnTrial(t) || IsRollingBack(t)
	isStrandedBesideGood := IsStrandedOut(t) && hasLastGood(t) && !StrandingOf(t).LastGoodInDoubt
	return hasYetToPass || t.State == model.TrialFailed || isStrandedBesideGood
}

// isMarkingGood reports whether staging must wait. It makes the other slot unbootable while it writes,
// so a power cut would leave none to start unless this one is marked good. A mark that fails holds nothing up.
func (up Updater) isMarkingGood() bool {
	return up.lacksGoodMark() && !up.Attempts[model.Run{Command: model.RunMarkGood}.Key()].Failed()
}
