package agent

import (
	"context"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
)

// lastWordTimeout bounds what the report on the Node may add to a reboot, or to the agent's stop.
const lastWordTimeout = 500 * time.Millisecond

// lastWord lets the agent explain the silence that is about to follow, which would otherwise look like its death.
type lastWord struct {
	report *model.Report // of the last decision
	// arrived is closed once the Node has all urgent news. It is nil while none is on its way.
	arrived chan struct{}
}

func (w *lastWord) follow(decision plan.Decision) {
	w.report = decision.Report
	switch {
	case decision.ReportIsDue && w.arrived == nil:
		w.arrived = make(chan struct{})
	case !decision.ReportIsDue && w.arrived != nil:
		close(w.arrived)
		w.arrived = nil
	}
}

// awaitReport holds a reboot or a shutdown back until the Node tells of it.
func (r stepRun) awaitReport(ctx context.Context, run model.Run) {
	if r.reportArrived != nil && (run.Command == model.RunReboot || run.Command == model.RunShutdown) {
		r.ports.Scheduler.Wait(ctx, r.reportArrived, lastWordTimeout)
	}
}

// sayStopped names no version of the Node, since there is no time to try again.
func (a *Agent) sayStopped(ctx context.Context) {
	if a.lastWord.report == nil {
		return
	}
	report := *a.lastWord.report
	report.Stopped = true
	report.Heartbeat = a.watched().ServerTime.UTC().Truncate(time.Millisecond)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWordTimeout)
	defer cancel()
	a.watcher.Do(ctx, model.Step{Action: model.PatchNode{OnlyNews: true, Report: &report}}) // the missing heartbeats will say it too
}
