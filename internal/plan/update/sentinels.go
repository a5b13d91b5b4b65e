package update

import (
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Some updaters write the reboot sentinel when they stage. Its reboot would start the version before its time, or
// discard it and have it staged again without end. Nothing in a sentinel tells who wrote it, so the time decides.

const (
	// fileLag is longer than the watch of the sentinel file takes to report a write.
	fileLag = 10 * time.Second
	// commandLag covers a run of the sentinel command that is under way, and the next one.
	commandLag = 2*model.SentinelCommandTimeout + fileLag
)

type updaterAtRest struct{ rule.Condition }

// ScreenSentinels returns the lists as the record is to take them in. A sentinel that the updater may have written
// is set aside until a boot, or until the version is dropped. Any other is left out for as long as its reboot
// would start a version that must not run. The verdict has only warnings.
func (up Updater) ScreenSentinels(lists map[string]model.RequestList, halts []model.Halt) (map[string]model.RequestList, rule.Verdict) {
	up.noteUpdaterAtWork()
	v := rule.Open()
	screened := map[string]model.RequestList{}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		list := lists[name]
		list.Requests = slices.DeleteFunc(slices.Clone(list.Requests), func(r model.Request) bool {
			r.List = name
			return request.FromSentinel(r) && !up.admitSentinel(r, halts, &v)
		})
		screened[name] = list
	}
	return screened, v
}

// admitSentinel reports whether the request stays in its list. One that is spent does, so that the record remembers it.
func (up Updater) admitSentinel(r model.Request, halts []model.Halt, v *rule.Verdict) bool {
	record, subject := up.Record, rule.Named(ds.KindSource, r.Source)
	recorded, isAsking := request.Find(record, r.Source)
	if up.mayHaveWritten(r.Source) && !isAsking && !request.IsSpent(record, r) {
		r.SetAside = true
		record.Spent = append(record.Spent, r)
	}
	if isSetAside(record, r) && up.isVersionDropped() && !up.mayHaveWritten(r.Source) { // the updater has had time to take it back
		request.Revive(record, r)
	}
	if !isAsking && request.IsSpent(record, r) {
		if isSetAside(record, r) {
			v.Warn(subject, ds.ReasonSentinelSetAside, "it orders no reboot, since the update to "+record.Trial.Version+" may have written it", setAsideRemedy(r.Source))
		}
		return true
	}
	why, remedy := up.whyNoReboot(halts)
	// A drain that is under way for an earlier sentinel does not back out for the moment that an activation takes to undo.
	if why == "" || recorded.Answered || isAsking && up.isUpdaterAtWork() {
		return true
	}
	v.Warn(subject, ds.ReasonSentinelSetAside, "its reboot waits, since that may start "+record.Trial.Version+", "+why, remedy)
	return false
}

func isSetAside(record *model.Record, r model.Request) bool {
	return slices.ContainsFunc(record.Spent, func(spent model.Request) bool { return spent.SetAside && spent.Source == r.Source && spent.ID == r.ID })
}

// isVersionDropped reports whether no boot would start the trial's version, and no other is on its way.
func (up Updater) isVersionDropped() bool {
	t := up.Record.Trial
	return isLeft(t) && !t.MayBootAgain && !IsStaging(up.Record.Update)
}

// answerSentinelsSetAside leaves them spent like any other request, since a boot is what they have asked for.
func answerSentinelsSetAside(record *model.Record) {
	for i := range record.Spent {
		record.Spent[i].SetAside = false
	}
}

func setAsideRemedy(source string) string {
	again := "it counts when it is written again"
	if source == model.SentinelCommandSource {
		again = "it counts when it has said no, and then yes"
	}
	return "let the update go ahead, or run zedkube reboot; " + again
}

// whyNoReboot is empty unless the next boot may start a version that has failed somewhere, or that is being deactivated.
func (up Updater) whyNoReboot(halts []model.Halt) (why, remedy string) {
	u, t := up.Record.Update, up.Record.Trial
	if needsDisarming(t) && CanUndo(up.Config) {
		return "whose activation has yet to be undone", "correct actions.deactivateUpdate, if that fails"
	}
	isWanted := u.Version == t.Version && u.State != model.UpdateFailed
	mayStart := t.State == model.TrialArmed || t.State == model.TrialStaged && isWanted && !CanUndo(up.Config)
	if !mayStart || IsActivated(u) {
		return "", ""
	}
	for _, halt := range halts {
		if halt.Version == t.Version && !slices.ContainsFunc(u.SetAside, halt.Equal) {
			return "which has failed on " + halt.Node, "run zedkube retry, order another version, or make the running one the next to boot and run zedkube reboot"
		}
	}
	return "", ""
}

// isUpdaterAtWork reports whether a command of the updater runs or is due, or the reboot that follows one is.
func (up Updater) isUpdaterAtWork() bool {
	u, t := up.Record.Update, up.Record.Trial
	stages := u.State == model.UpdateStaging && isUnbooted(t) && t.Version == u.Version
	// One that keeps failing must not swallow every sentinel.
	deactivates := needsDisarming(t) && CanUndo(up.Config) && !up.Attempts[model.Run{Command: model.RunDeactivate}.Key()].Failed()
	isDue := stages || deactivates || IsActivated(u) && !u.Booted || IsRollingBack(t)
	return isDue && !t.VersionUnread || up.isRunning(model.RunStage, model.RunActivate)
}

// noteUpdaterAtWork keeps in the record that a sentinel may be on its way, since the agent may restart before it is reported.
func (up Updater) noteUpdaterAtWork() {
	t := &up.Record.Trial
	switch {
	case up.isUpdaterAtWork():
		t.MayHaveTouchedFile = true
		t.MayHaveSwayedCommand = true
	case t.VersionUnread: // the boot has answered it
		t.MayHaveTouchedFile = false
		t.MayHaveSwayedCommand = false
	default:
		t.MayHaveTouchedFile = t.MayHaveTouchedFile && !up.Clock.Lasted(updaterAtRest{}, fileLag)
		t.MayHaveSwayedCommand = t.MayHaveSwayedCommand && !up.Clock.Lasted(updaterAtRest{}, up.commandWindow())
	}
}

// commandWindow is how long the sentinel command may take to report what the updater has done.
func (up Updater) commandWindow() time.Duration {
	if up.Config.SentinelInterval == 0 { // there is no command
		return fileLag
	}
	return up.Config.SentinelInterval + commandLag
}

// mayHaveWritten reports whether what that source says now may be the updater's doing.
func (up Updater) mayHaveWritten(source string) bool {
	if source == model.SentinelCommandSource {
		return up.Record.Trial.MayHaveSwayedCommand
	}
	return up.Record.Trial.MayHaveTouchedFile
}
