package update

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/step"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// downloadRetry is the longest wait between two tries of a download.
const downloadRetry = 5 * time.Minute

type downloadStands struct {
	timer.Key
	at model.Download
}

func hasImage(u model.Update) bool {
	return len(u.Image.URLs) > 0 || u.Image.SHA256 != "" || u.Image.Problem != ""
}

func lacksImage(u model.Update) bool { return hasImage(u) && u.ImagePath == "" }

// WantedDownload is the Version of the FetchImage step that is still of use, or "".
func WantedDownload(u model.Update) string {
	if u.State != model.UpdateStaging || !lacksImage(u) {
		return ""
	}
	return fmt.Sprint(u.Round, u.Image)
}

// download is open once the update's image, if it has one, is on the disk and verified.
func (up Updater) download() verdict.Verdict {
	u := &up.Record.Update
	v := verdict.Open()
	if !lacksImage(*u) {
		return v
	}
	// A download first removes the image that an earlier staging reads.
	if up.isRunning(model.RunStage) || up.Attempts[model.RemoveImages{}.Key()].Running {
		return working(model.RunStage, "waiting for the last step of an earlier update to end")
	}
	fetch := model.FetchImage{Image: u.Image}
	attempt := up.Queue.RunToSuccess(fetch, WantedDownload(*u), step.NoRetry)
	if attempt.Transient {
		attempt = up.Queue.RunToSuccess(fetch, WantedDownload(*u), downloadRetry)
	}
	progress := downloadOf(*u, up.Download)
	subject := verdict.Named(ds.KindAction, "download")
	hasStoodStill := up.Clock.Lasted(downloadStands{at: progress}, up.Config.DrainTimeout)
	switch {
	case attempt.Succeeded():
		u.ImagePath = attempt.Output
	case attempt.Failed() && (!attempt.Transient || hasStoodStill):
		up.fail("its image cannot be downloaded: " + attempt.Err)
		return up.stagingVerdict()
	case attempt.Failed() && !attempt.Running:
		v.Wait(subject, ds.ReasonDownloadFailed, attempt.Err, "it is tried again by itself, from where it has stopped")
	default:
		v.InProgress(subject, ds.ReasonDownloading, "downloading "+u.Version+" while the node works"+describe(progress))
	}
	return v
}

// downloadOf leaves out the progress of an earlier update's image.
func downloadOf(u model.Update, last model.Download) model.Download {
	if last.SHA256 != u.Image.SHA256 {
		return model.Download{}
	}
	return last
}

func describe(d model.Download) string {
	switch {
	case d.Total > 0:
		return fmt.Sprintf(": %d%% of %s", d.Bytes*100/d.Total, phrase.Bytes(d.Total))
	case d.Bytes > 0:
		return ": " + phrase.Bytes(d.Bytes) + " so far"
	}
	return ""
}

// removeImages frees the disk once an update has ended. It does not go by the update's own
// image, which an older agent may have dropped from the record.
func (up Updater) removeImages() {
	u := up.Record.Update
	hasEnded := u.Round > 0 && (u.State == "" || u.State == model.UpdateDone || u.State == model.UpdateFailed)
	if hasEnded && !up.isRunning(model.RunStage, model.RunActivate) {
		up.Queue.RunToSuccess(model.RemoveImages{}, up.round(), time.Hour)
	}
}
