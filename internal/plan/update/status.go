package update

import (
	"cmp"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Published is the operating system as DrainStatus shows it, or nil while nothing is known.
func Published(record model.Record, memory Memory, download model.Download) *ds.OS {
	u, t := record.Update, record.Trial
	os := ds.OS{Running: memory.Running, Wanted: u.Version, State: publishedState(u, t)}
	switch os.State {
	case ds.UpdateConfirmed:
		if os.Running != "" && os.Running != os.Wanted { // the node has been moved on by other means
			os.State = ""
		}
	case ds.UpdateDownloading:
		progress := downloadOf(u, download)
		os.DownloadedBytes = progress.Bytes
		os.ImageBytes = progress.Total
	case ds.UpdateRollingBack, ds.UpdateRolledBack:
		os.Cause = t.Cause
	case ds.UpdateFailed:
		os.Cause = cmp.Or(u.Cause, "it has been cancelled")
		if IsRejected(t) && t.Version == u.Version {
			os.Cause = t.Cause
			if t.State == model.TrialStranded {
				os.Cause = StrandingOf(t).Cause
			}
		}
	}
	if os == (ds.OS{}) {
		return nil
	}
	return &os
}

func publishedState(u model.Update, t model.Trial) ds.UpdateState {
	switch {
	case IsOnTrial(t):
		return ds.UpdateOnTrial
	case IsRollingBack(t):
		return ds.UpdateRollingBack
	case u.State == model.UpdateFailed && t.State == model.TrialRolledBack && t.FailedRound == u.Round:
		return ds.UpdateRolledBack
	case u.State == model.UpdateFailed, u.State == model.UpdateDone && IsRejected(t) && t.Version == u.Version:
		return ds.UpdateFailed
	case u.State == model.UpdateDone:
		return ds.UpdateConfirmed
	case u.State == model.UpdateStaging && lacksImage(u):
		return ds.UpdateDownloading
	case IsStaging(u):
		return ds.UpdateStaging
	case u.State == model.UpdateStaged, u.State == model.UpdateActivating:
		return ds.UpdateStaged
	case u.State == model.UpdateActivated:
		return ds.UpdateActivated
	}
	return ""
}
