package request

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file is all that joins the ledger and the update machine. Every open request for a release shares what comes of it.

func isOpenUpdate(r model.Request) bool { return r.Kind == model.KindUpdate && r.IsOpen() }

func isAskedUpdate(r model.Request) bool {
	return r.Kind == model.KindUpdate && r.Source != model.AgentSource && r.Outcome.Code != ds.CodeRefused
}

// stands reports whether the update's source names a version for good, so that nobody may be watching.
func stands(r model.Request) bool { return r.Source == model.ControllerUpdateSource || FromPlan(r) }

// LatestUpdate is the last one that was asked for, or the zero value if that has been taken back.
func (l *Ledger) LatestUpdate() model.Request {
	latest := l.Last(func(r model.Request) bool { return isAskedUpdate(r) && r.Outcome.Reason != ds.ReasonReplaced })
	if latest == nil || latest.Source == model.ControllerUpdateSource && latest.Outcome.Reason == ds.ReasonWithdrawn {
		return model.Request{}
	}
	return *latest
}

// orderUpdate takes in an operator's. To ask for a release on the node where it has failed is to retry it.
func (l *Ledger) orderUpdate(r model.Request) error {
	switch {
	case l.Irrevocable:
		return errors.New("too late: the node is going down")
	case l.CarriedThrough.Version != "" && l.CarriedThrough != r.Release():
		return errors.New("too late: the update to " + l.CarriedThrough.Version + " has been activated")
	}
	added := l.addUpdate(r)
	if slices.ContainsFunc(l.Halts, func(h model.Hold) bool { return covers(h, r) && !h.UntilBack }) {
		added.Retry.Asked++
	}
	return nil
}

// addUpdate accepts an update in place of those to other releases.
func (l *Ledger) addUpdate(r model.Request) *model.Request {
	for _, earlier := range l.Where(isStanding) {
		if earlier.Kind == model.KindUpdate && earlier.Release() != r.Release() && !l.IsBound(*earlier) {
			l.replace(earlier, r)
		}
	}
	return l.Add(r)
}

// Wish is the release that the node should run. Updates take their turns in the order of their
// arrival. One that is held or only to be staged gives way to a later one, and ends if that is to another release.
func (l *Ledger) Wish() (wish model.Wish) {
	open := l.Where(func(r model.Request) bool { return isOpenUpdate(r) && isAskedUpdate(r) })
	if len(open) == 0 {
		return wish
	}
	i := slices.IndexFunc(open, func(r *model.Request) bool { return r.HeldBy == nil && !r.StageOnly || l.IsBound(*r) })
	if i < 0 {
		i = max(0, slices.IndexFunc(open, func(r *model.Request) bool { return r.HeldBy == nil }))
	}
	chosen := *open[i]
	for _, earlier := range open[:i] {
		if earlier.Release() != chosen.Release() && isStanding(*earlier) {
			l.replace(earlier, chosen)
		}
	}
	chosen.StageOnly = chosen.StageOnly && !l.IsBound(chosen)
	insists := slices.ContainsFunc(open, func(r *model.Request) bool {
		return r.Release() == chosen.Release() && (!stands(*r) || r.Retry.Asked > 0)
	})
	return model.Wish{Params: chosen.Params, Held: chosen.HeldBy != nil, Insists: insists}
}

// FollowTrial has the requests for the release on trial wait for its end, and all others for a drain.
func (l *Ledger) FollowTrial(onTrial model.Release) {
	for _, r := range l.Where(isOpenUpdate) {
		switch {
		case r.Release().Matches(onTrial):
			r.State = model.RequestOnTrial
			r.HeldBy = nil
		case r.State == model.RequestOnTrial:
			r.State = model.RequestPending
		}
	}
}

// TakeResult gives the requests for a release what has come of it. They then wait for the way back with that ID, if there is one.
func (l *Ledger) TakeResult(result model.ReleaseResult, operationID string) {
	isForIt := func(r model.Request) bool { return r.Kind == model.KindUpdate && r.Release().Matches(result.Release) }
	switch result.Event {
	case model.ReleaseTrialBegins: // it needs a request to tell its end: the last one if that has failed with this release, and else one of the agent's own
		latest := l.Last(isAskedUpdate)
		switch {
		case l.Last(func(r model.Request) bool { return isForIt(r) && r.IsOpen() }) != nil:
		case latest != nil && isForIt(*latest) && latest.Outcome.Code == ds.CodeFailed && latest.List != model.FormerOrderList:
			l.reopen(latest)
			latest.Retry.Excused++ // nobody has asked for another try
		default:
			params := model.Params{Version: result.Version, Image: model.Image{SHA256: result.SHA256}}
			l.Add(model.Request{Origin: model.Origin{Source: model.AgentSource}, Kind: model.KindUpdate, Params: params})
		}
	case model.ReleaseAlreadyRuns, model.ReleasePassed, model.ReleaseFailed, model.ReleaseFailedWithoutAPI:
		for _, r := range l.Where(func(r model.Request) bool { return isForIt(r) && r.IsOpen() }) {
			l.endUpdate(r, result)
			r.OperationID = operationID
		}
	case model.ReleaseRolledBack, model.ReleaseStranded:
		last := l.Last(func(r model.Request) bool { return isForIt(r) && r.Outcome.Code == ds.CodeFailed })
		for _, r := range l.Where(func(r model.Request) bool { return isForIt(r) && r.Outcome.Code == ds.CodeFailed }) {
			if r == last || r.State == model.RequestReturning {
				amend(r, result)
				r.OperationID = operationID
			}
		}
	case model.ReleaseFellBack, model.ReleaseMovedOn, model.ReleaseDisplaced:
		if latest := l.Last(isAskedUpdate); latest != nil && isForIt(*latest) && latest.Outcome.Code == ds.CodeSucceeded {
			l.takeLoss(latest, result)
		}
	}
}

// takeLoss follows a success that has not lasted. A controller's wish stands, while an operator's update is over once it is done.
func (l *Ledger) takeLoss(succeeded *model.Request, result model.ReleaseResult) {
	isControllers := succeeded.Source == model.ControllerUpdateSource
	switch {
	case isControllers && result.Event == model.ReleaseDisplaced:
		l.reopen(succeeded)
	case isControllers:
		l.failUpdate(succeeded, result)
	case result.Event == model.ReleaseFellBack: // a NodeOperation that has ended stays so
		again := model.Request{Origin: model.Origin{Source: model.CommandSource + model.KindUpdate.Traits().SourceSuffix}, Kind: model.KindUpdate, Params: succeeded.Params}
		again.Overrides = model.Overrides{}
		l.failUpdate(l.Add(again), result)
	}
}

func (l *Ledger) endUpdate(r *model.Request, result model.ReleaseResult) {
	switch {
	case result.Event == model.ReleasePassed:
		hasMovedOn := stands(*r) // its source has given the failed versions up
		l.LiftHalts(func(h model.Hold) bool {
			return h.Version != "" && hasMovedOn || h.HoldScope != model.HoldScope{} && !h.UntilBack && covers(h, *r)
		})
		l.Close(r, ds.CodeSucceeded, "", unverifiedSum(*r, result))
	case result.Event == model.ReleaseAlreadyRuns:
		l.Close(r, ds.CodeSucceeded, ds.ReasonNothingToDo, unverifiedSum(*r, result))
	case result.Event == model.ReleaseFailedWithoutAPI && r.Source == model.AgentSource:
		l.Close(r, ds.CodeDropped, result.Reason, result.Cause)
	case result.Event == model.ReleaseFailedWithoutAPI && r.Retry.Excused == 0:
		l.excuse(r)
	default:
		l.failUpdate(r, result)
	}
}

// excuse gives the release a second try. The peers wait for that, since a node cannot tell
// a site whose API is down from a release that has cut the node off from it.
func (l *Ledger) excuse(r *model.Request) {
	why := "no API server has answered during the trial of " + r.Version + ", so this node tries that once more"
	l.halt(model.HoldScope{Release: r.Release()}, why)
	r.Retry.Passes = append(slices.Clone(r.Retry.Passes), l.Halts[len(l.Halts)-1].ID())
	r.Retry.Excused++
	r.State = model.RequestPending
	l.Events = append(l.Events, model.WarningEvent("UpdateRestaged", why))
}

// unverifiedSum qualifies a success. A node is not installed anew only because the sum of what it runs is unknown.
func unverifiedSum(r model.Request, result model.ReleaseResult) string {
	if r.Image.SHA256 == "" || result.SHA256 != "" {
		return ""
	}
	return "the node runs that version from an image whose sum is unknown, and has not downloaded this one"
}

func (l *Ledger) failUpdate(r *model.Request, result model.ReleaseResult) {
	l.Fail(r, result.Reason, result.Cause)
	r.Outcome.Shown = true
	l.Events = append(l.Events, model.WarningEvent("UpdateFailed", failureOf(*r).Message))
}

// failureOf is the request's outcome for someone who does not know the request.
func failureOf(r model.Request) ds.Failure {
	o := r.Outcome
	if r.Kind != model.KindUpdate || o.Reason != ds.ReasonUpdateFailed && o.Reason != ds.ReasonDownloadFailed {
		return ds.Failure{Reason: o.Reason, Message: o.Message, At: o.At}
	}
	format := "the update to %s has failed: %s"
	switch {
	case r.Source == model.AgentSource:
		format = "the node has booted into %s, which has failed: %s"
	case r.Source == model.ControllerUpdateSource && o.Reason == ds.ReasonDownloadFailed:
		format = "the update to %s has failed, and waits for a corrected image, a new version, retry_update.counter or zedkube retry: %s"
	case r.Source == model.ControllerUpdateSource:
		format = "the update to %s has failed, and waits for a new version, retry_update.counter or zedkube retry: %s"
	}
	return ds.Failure{Reason: ds.ReasonUpdateFailed, Message: phrase.Clip(fmt.Sprintf(format, r.Version, o.Message)), At: o.At}
}

// amend adds to a failure how its rollback has ended.
func amend(r *model.Request, result model.ReleaseResult) {
	r.Outcome.Reason = result.Reason
	r.Outcome.Message = phrase.Clip(result.Cause)
	r.Outcome.Shown = r.Outcome.Shown || result.Event == model.ReleaseStranded
}

// ScreenSentinels holds those whose reboot would disturb an update. Its verdict has only warnings.
func (l *Ledger) ScreenSentinels(next model.NextBoot, halts []model.Hold) rule.Verdict {
	v := rule.Open()
	for _, r := range l.Where(func(r model.Request) bool { return FromSentinel(r) && isStanding(r) && !Answered(r) }) {
		isNew := r.State == model.RequestPending && r.HeldBy == nil
		isSetAside := r.HeldBy != nil && r.HeldBy.Until == model.UntilVersionDropped
		isSuspect := slices.Contains(next.SuspectSentinels, r.Source)
		subject := rule.Named(ds.KindSource, r.Source)
		if isNew && isSuspect || isSetAside && (isSuspect || !next.IsHarmless) { // otherwise the updater has had time to take it back
			r.HeldBy = &model.Hold{Until: model.UntilVersionDropped}
			v.Warn(subject, ds.ReasonSentinelSetAside, "it orders no reboot, since an update may have written it", setAsideRemedy(r.Source))
			continue
		}
		r.HeldBy = nil
		why, remedy := l.whyNoReboot(next, halts)
		// A drain that is under way does not back out for the moment that an activation takes to undo.
		if why != "" && (!r.AsksForDrain() || !next.UpdaterAtWork) {
			r.HeldBy = &model.Hold{Until: model.UntilBootIsSafe}
			v.Warn(subject, ds.ReasonSentinelSetAside, "its reboot waits, since that may start "+next.Starts.Version+", "+why, remedy)
		}
	}
	return v
}

func setAsideRemedy(source string) string {
	again := "it counts when it is written again"
	if source == model.SentinelCommandSource {
		again = "it counts when it has said no, and then yes"
	}
	return "let the update go ahead, or run zedkube reboot; " + again
}

// whyNoReboot is empty unless the next boot may start a release that has failed somewhere, or that is being deactivated.
func (l *Ledger) whyNoReboot(next model.NextBoot, halts []model.Hold) (why, remedy string) {
	if next.Disarming {
		return "whose activation has yet to be undone", "correct actions.deactivateUpdate, if that fails"
	}
	for _, h := range halts {
		isRetried := l.Last(func(r model.Request) bool { return r.IsOpen() && passes(r, h) }) != nil
		if h.Version != "" && h.Matches(next.Starts) && !isRetried {
			return "which has failed on " + h.Node, "run zedkube retry, order another version, or make the running one the next to boot and run zedkube reboot"
		}
	}
	return "", ""
}
