package update

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// downloadRetry is the longest wait between two tries of a download.
const downloadRetry = 5 * time.Minute

// downloadStalled starts again only when the download gets further than in any try before.
type downloadStalled struct {
	rule.Condition
	stepID   string
	furthest int64
}

func hasImage(u model.Update) bool { return isNamed(u.Image) }

func isNamed(image model.Image) bool {
	return len(image.URLs) > 0 || image.SHA256 != "" || image.Problem != ""
}

func lacksImage(u model.Update) bool { return hasImage(u) && u.ImagePath == "" }

// IgnoredImage warns that stageUpdate gets no file although the controller names one, while that may explain a failure.
func IgnoredImage(u model.Update, device model.Device, config model.Config) rule.Verdict {
	v := rule.Open()
	isControllers := u.Operator.Source == "" && u.Version == device.OSVersion
	mayMatter := IsStaging(u) || u.State == model.UpdateFailed && u.Cause != ""
	if config.IgnoresDeviceImage && isNamed(device.Image) && isControllers && mayMatter {
		v.Warn(rule.Named(ds.KindAction, "download"), ds.ReasonImageIgnored,
			"the image that the device config names for "+u.Version+" is not downloaded, since images.sources is empty",
			"list its server in images.sources, unless stageUpdate fetches the image itself")
	}
	return v
}

// WantedDownload is the ID of the FetchImage step that is still of use, or "".
//
// It does not trust the record's ImagePath: a power cut may have spoilt the file since.
func WantedDownload(u model.Update, memory Memory, config model.Config) string {
	awaitsActivation := !u.Booted && (u.State == model.UpdateStaged || u.State == model.UpdateActivating)
	willBeRead := u.State == model.UpdateStaging || awaitsActivation && config.Commands[model.RunActivate]
	stepID := fmt.Sprint(u.Round, u.Image)
	if !hasImage(u) || !willBeRead || memory.verified == stepID {
		return ""
	}
	return stepID
}

func (up Updater) wantedDownload() string {
	return WantedDownload(up.Record.Update, *up.Memory, up.Config)
}

// download is open once this run of the agent has verified the image, if a command is still to read one.
func (up Updater) download() rule.Verdict {
	u := &up.Record.Update
	wanted := up.wantedDownload()
	if wanted == "" {
		return rule.Open()
	}
	// A download first removes the image that an earlier update's command reads.
	if up.isRunning(model.RunStage, model.RunActivate) || up.Attempts[model.RemoveImages{}.Key()].Running {
		return working(model.RunStage, "waiting for the last step of an earlier update to end")
	}
	fetch := model.FetchImage{Image: u.Image}
	attempt := up.Queue.RunToSuccess(fetch, wanted, rule.NoRetry)
	if attempt.Transient {
		attempt = up.Queue.RunToSuccess(fetch, wanted, downloadRetry)
	}
	hasStalled := up.Clock.Lasted(downloadStalled{stepID: wanted, furthest: up.Download.Furthest}, up.Config.DrainTimeout)
	switch {
	case attempt.Succeeded():
		u.ImagePath = attempt.Output
		up.Memory.verified = wanted
		return rule.Open()
	case attempt.Failed() && (!attempt.Transient || hasStalled):
		u.ImagePath = ""
		up.fail("its image cannot be downloaded: " + attempt.Err)
		return up.stagingVerdict()
	}
	return up.downloadVerdict(attempt)
}

// downloadVerdict describes a download that has not ended.
func (up Updater) downloadVerdict(attempt model.Attempt) rule.Verdict {
	u := up.Record.Update
	v := rule.Open()
	subject := rule.Named(ds.KindAction, "download")
	progress := describe(downloadOf(u, up.Download))
	switch {
	case attempt.Failed() && !attempt.Running:
		v.Wait(subject, ds.ReasonDownloadFailed, attempt.Err,
			"it is tried again by itself, until it has got no further for drain.timeout")
	case u.ImagePath != "":
		v.InProgress(subject, ds.ReasonDownloading, "verifying the image of "+u.Version+" again, or replacing it"+progress)
	default:
		v.InProgress(subject, ds.ReasonDownloading, "downloading "+u.Version+" while the node works"+progress)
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
	if d.Bytes < d.Furthest {
		return describeBytes(d) + "; it has had to start again, after " + phrase.Bytes(d.Furthest)
	}
	return describeBytes(d)
}

func describeBytes(d model.Download) string {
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
