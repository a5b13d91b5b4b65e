package update

import (
	"fmt"
	"strconv"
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

// WantedDownload is the ID of the FetchImage step that is still of use, or "".
// Each run of the agent verifies the file anew, since a power cut may have spoilt it.
func (m *Machine) WantedDownload() string {
	u := m.Update
	awaitsActivation := u.State == model.UpdateStaged || u.State == model.UpdateActivating
	willBeRead := u.State == model.UpdateDownloading || u.State == model.UpdateStaging || awaitsActivation && m.can(model.RunActivate)
	stepID := fmt.Sprint(u.Try, m.Wish.Image)
	if !m.Wish.Image.IsNamed() || !willBeRead || m.Memory.verified == stepID {
		return ""
	}
	return stepID
}

// download is open once the image is verified, if a command is still to read one.
func (m *Machine) download() (rule.Verdict, trigger) {
	wanted := m.WantedDownload()
	if wanted == "" {
		return rule.Open(), stay
	}
	// A download first removes the image that an earlier update's command reads.
	if m.isInstalling() || m.Attempts[model.RemoveImages{}.Key()].Running {
		return working(model.RunStage, "waiting for the last step of an earlier update to end"), stay
	}
	fetch := model.FetchImage{Image: m.Wish.Image}
	attempt := m.Queue.RunToSuccess(fetch, wanted, rule.NoRetry)
	if attempt.Transient {
		attempt = m.Queue.RunToSuccess(fetch, wanted, downloadRetry)
	}
	hasStalled := m.Clock.Lasted(downloadStalled{stepID: wanted, furthest: m.Download.Furthest}, m.Config.DrainTimeout)
	switch {
	case attempt.Succeeded():
		m.Memory.imagePath = attempt.Output
		m.Memory.verified = wanted
		return rule.Open(), stay
	case attempt.Failed() && (!attempt.Transient || hasStalled):
		return m.fail(ds.ReasonDownloadFailed, "its image cannot be downloaded: "+attempt.Err)
	}
	return m.downloadVerdict(attempt), stay
}

// downloadVerdict describes a download that has not ended.
func (m *Machine) downloadVerdict(attempt model.Attempt) rule.Verdict {
	v := rule.Open()
	subject := rule.Named(ds.KindAction, "download")
	version, progress := m.Update.Wanted.Version, describe(m.downloaded())
	switch {
	case attempt.Failed() && !attempt.Running:
		v.Wait(subject, ds.ReasonDownloadFailed, attempt.Err, "it is tried again by itself, until it has got no further for drain.timeout")
	case m.Update.State != model.UpdateDownloading:
		v.InProgress(subject, ds.ReasonDownloading, "verifying the image of "+version+" again, or replacing it"+progress)
	default:
		v.InProgress(subject, ds.ReasonDownloading, "downloading "+version+" while the node works"+progress)
	}
	return v
}

// downloaded leaves out the progress of an earlier update's image.
func (m *Machine) downloaded() model.Download {
	if m.Download.SHA256 != m.Update.Wanted.SHA256 {
		return model.Download{}
	}
	return m.Download
}

func describe(d model.Download) (text string) {
	switch {
	case d.Total > 0:
		text = fmt.Sprintf(": %d%% of %s", d.Bytes*100/d.Total, phrase.Bytes(d.Total))
	case d.Bytes > 0:
		text = ": " + phrase.Bytes(d.Bytes) + " so far"
	}
	if d.Bytes < d.Furthest {
		text += "; it has had to start again, after " + phrase.Bytes(d.Furthest)
	}
	return text
}

// removeImages frees the disk once an update has ended.
func (m *Machine) removeImages() {
	u := m.Update
	if u.Try > 0 && u.State == model.UpdateResting && m.Wish.Version == "" && !m.isInstalling() {
		m.Queue.RunToSuccess(model.RemoveImages{}, strconv.Itoa(u.Try), time.Hour)
	}
}
