package update

import (
	"cmp"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file has what others need to know of the machine.

// IsStaging reports whether there is a wish that is not yet ready for a drain.
func (m *Machine) IsStaging() bool {
	u := m.Update
	return m.Wish.Version != "" && !isTrial(u) && u.State != model.UpdateStaged && !IsActivated(u)
}

// Published is the operating system as DrainStatus shows it, or nil while nothing is known. latest is the last update that was asked for.
func (m *Machine) Published(latest model.Request) *ds.OS {
	u := m.Update
	os := ds.OS{Wanted: cmp.Or(m.Wish.Version, latest.Version), SHA256: cmp.Or(m.Wish.Release(), latest.Release()).SHA256}
	os.Running = m.Memory.reported
	if m.Memory.hasRead {
		os.Running = u.Running.Actual().Version
	}
	runsIt := u.Running.Matches(latest.Release())
	switch {
	case IsOnTrial(u):
		os.State, os.SHA256 = ds.UpdateOnTrial, u.Running.SHA256
	case IsRollingBack(u):
		os.State, os.SHA256, os.Cause = ds.UpdateRollingBack, u.Running.SHA256, u.Running.Cause
	case IsActivated(u) && u.State != model.UpdateActivating:
		os.State, os.SHA256 = ds.UpdateActivated, u.Wanted.SHA256
	case IsActivated(u), u.State == model.UpdateStaged:
		os.State, os.SHA256 = ds.UpdateStaged, u.Wanted.SHA256
	case u.State == model.UpdateDownloading && m.WantedDownload() != "", u.State == model.UpdateResting && m.Wish.Image.IsNamed():
		os.State, os.DownloadedBytes, os.ImageBytes = ds.UpdateDownloading, m.downloaded().Bytes, m.downloaded().Total
	case m.Wish.Version != "":
		os.State = ds.UpdateStaging
	case latest.Version == "":
	case u.Other.Verdict == model.SlotRolledBack && u.Other.Matches(latest.Release()) && latest.Outcome.Code == ds.CodeFailed:
		os.State, os.Cause = ds.UpdateRolledBack, u.Other.Cause
	case runsIt && !u.Running.IsSound():
		os.State, os.Cause = ds.UpdateFailed, u.Running.Cause
	case latest.Outcome.Code != ds.CodeSucceeded && (!runsIt || latest.Outcome.Code != ds.CodeCancelled): // a boot may have started it all the same
		os.State, os.Cause = ds.UpdateFailed, cmp.Or(latest.Outcome.Message, "it has been cancelled")
	case runsIt: // otherwise the node has been moved on by other means
		os.State, os.SHA256 = ds.UpdateConfirmed, u.Running.SHA256
	}
	if os == (ds.OS{}) {
		return nil
	}
	return &os
}

// Some updaters write the reboot sentinel when they stage. Its reboot would start the release before its time, or
// discard it and have it staged again without end. Nothing in a sentinel tells who wrote it, so the time decides.
const (
	// fileLag is longer than the watch of the sentinel file takes to report a write.
	fileLag = 10 * time.Second
	// commandLag covers a run of the sentinel command that is under way, and the next one.
	commandLag = 2*model.SentinelCommandTimeout + fileLag
)

type updaterAtRest struct{ rule.Condition }

// NextBoot also notes that a sentinel may be on its way, since the agent may restart before it is reported.
func (m *Machine) NextBoot() model.NextBoot {
	u := &m.Update
	// A deactivation that keeps failing must not swallow every sentinel.
	deactivates := m.mustDisarm() && !m.last(model.RunDeactivate).Failed()
	isDue := u.State == model.UpdateStaging || deactivates || IsActivated(*u) || IsRollingBack(*u)
	next := model.NextBoot{UpdaterAtWork: isDue && !AwaitsIdentity(*u) || m.isInstalling(), Disarming: m.mustDisarm()}
	if next.UpdaterAtWork {
		u.SuspectSentinels = []string{model.SentinelFileSource, model.SentinelCommandSource}
	} else {
		u.SuspectSentinels = slices.DeleteFunc(u.SuspectSentinels, func(source string) bool { return m.Clock.Lasted(updaterAtRest{}, m.lagOf(source)) })
	}
	next.SuspectSentinels = u.SuspectSentinels

	mayStayStaged := u.Other.Verdict == model.SlotUntried && !m.can(model.RunDeactivate)
	if !IsActivated(*u) && (u.ArmedIn != 0 || u.State == model.UpdateStaged && mayStayStaged) {
		next.Starts = u.Other.Release
	}
	next.IsHarmless = u.State == model.UpdateResting && m.Wish.Version == "" && u.ArmedIn == 0 && !mayStayStaged
	return next
}

// lagOf is how long that sentinel may take to report what the updater has done.
func (m *Machine) lagOf(source string) time.Duration {
	if source == model.SentinelCommandSource && m.Config.SentinelInterval != 0 {
		return m.Config.SentinelInterval + commandLag
	}
	return fileLag
}
