package agent

import (
	"context"

	"github.com/zedkube/zedkube/internal/model"
)

// download is the last FetchImage step. Unlike other steps it may take hours, so it is stopped once it is of no use.
type download struct {
	version string
	stop    context.CancelFunc // nil if there is nothing to stop
}

// begin returns the context for the step of that version.
func (d *download) begin(ctx context.Context, version string) context.Context {
	d.stopUnless("")
	d.version = version
	ctx, d.stop = context.WithCancel(ctx)
	return ctx
}

func (d *download) stopUnless(wanted string) {
	if d.stop != nil && d.version != wanted {
		d.stop()
		d.stop = nil
	}
}

func (a *Agent) reportDownload(progress model.Download) {
	a.inbox.post(func() {
		progress.Furthest = max(progress.Bytes, a.state.Download.Furthest)
		a.state.Download = progress
	})
}
