package agent

import (
	"context"

	"github.com/zedkube/zedkube/internal/model"
)

// download is the last FetchImage step. Unlike other steps it may take hours, so it is stopped once it is of no use.
type download struct {
	stepID string
	stop   context.CancelFunc // nil if there is nothing to stop
}

// begin returns the context for the step with that ID.
func (d *download) begin(ctx context.Context, stepID string) context.Context {
	d.stopUnless("")
	d.stepID = stepID
	ctx, d.stop = context.WithCancel(ctx)
	return ctx
}

func (d *download) isStopped() bool { return d.stop == nil }

func (d *download) stopUnless(wanted string) {
	if !d.isStopped() && d.stepID != wanted {
		d.stop()
		d.stop = nil
	}
}

// dropDownloadUnless also forgets the progress, which the next try at the same image would show as its own.
func (a *Agent) dropDownloadUnless(wanted string) {
	a.download.stopUnless(wanted)
	if a.download.isStopped() {
		a.state.Download = model.Download{}
	}
}

func (a *Agent) reportDownload(progress model.Download) {
	a.inbox.post(func() {
		if a.download.isStopped() {
			return
		}
		progress.Furthest = max(progress.Bytes, a.state.Download.Furthest)
		a.state.Download = progress
	})
}
