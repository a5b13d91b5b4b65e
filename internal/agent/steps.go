package agent

import (
	"context"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/model"
)

// freshRead is the answer to a Confirm step.
type freshRead struct {
	version string // the step's
	cluster model.Cluster
}

// start takes a step in the background, so that the loop never waits for one.
func (a *Agent) start(ctx context.Context, step model.Step) {
	a.state.Attempts.Start(step, a.ports.Scheduler.Now())
	if step.Key().Verb == model.VerbFetchImage {
		if step.Version != a.download.stepID {
			a.state.Download = model.Download{}
		}
		ctx = a.download.begin(ctx, step.Version)
	}
	run := stepRun{
		step:          step,
		ports:         a.ports,
		watcher:       a.watcher,
		node:          a.naming.node,
		report:        a.reportDownload,
		reportArrived: a.lastWord.arrived,
		log:           a.log.WithFields(logrus.Fields{"step": step.Key().Verb, "object": step.Key().Ref.String()}),
	}
	a.ports.Scheduler.Go(func() {
		run.log.Debug("step starts")
		result, fresh := run.take(ctx)
		run.logEnd(ctx, result)
		a.inbox.post(func() {
			a.state.Attempts.End(step, result, a.ports.Scheduler.Now())
			if fresh != nil && run.watcher == a.watcher {
				a.fresh = fresh
			}
		})
	})
}

// stepRun is what a step needs in the background, where the agent's state is out of reach.
type stepRun struct {
	step    model.Step
	ports   Ports
	watcher Watcher
	node    string
	report  func(model.Download)
	log     logrus.FieldLogger
	// reportArrived is lastWord.arrived.
	reportArrived <-chan struct{}
}

// take hands the step to its port. Only a Confirm step that succeeds returns a freshRead.
func (r stepRun) take(ctx context.Context) (model.Result, *freshRead) {
	switch action := r.step.Action.(type) {
	case model.Run:
		r.awaitReport(ctx, action)
		r.log.Info("running a command")
		return r.withoutOutput(r.ports.Host.Run(ctx, r.node, action)), nil
	case model.FetchImage:
		r.log.Info("downloading an image")
		return r.ports.Host.FetchImage(ctx, action.Image, r.report), nil
	case model.RemoveImages:
		return r.ports.Host.RemoveImages(ctx), nil
	case model.SetGuard:
		return r.setGuard(ctx, action.Armed), nil
	case model.Confirm:
		cluster, err := r.watcher.Confirm(ctx, action)
		if err != nil {
			return model.Result{Err: err.Error(), Unreachable: cluster.APIUnreachable}, nil
		}
		return model.Result{}, &freshRead{version: r.step.Version, cluster: cluster}
	default:
		return r.watcher.Do(ctx, r.step), nil
	}
}

func (r stepRun) setGuard(ctx context.Context, armed bool) model.Result {
	set := r.ports.Guard.Lift
	if armed {
		set = r.ports.Guard.Arm
	}
	if err := set(ctx); err != nil {
		return model.Result{Err: err.Error()}
	}
	return model.Result{}
}

func (r stepRun) logEnd(ctx context.Context, result model.Result) {
	log := r.log.WithField("error", result.Err)
	routine := result.Err == "" || result.Conflict || result.Refused || ctx.Err() != nil
	if routine {
		log.Debug("step ends")
	} else {
		log.Warn("step has failed")
	}
}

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

// withoutOutput moves what a failed command has printed to the log. It may hold
// a secret, and whatever the plan sees can reach the cluster.
func (r stepRun) withoutOutput(result model.Result) model.Result {
	if result.LastLines != "" {
		r.log.WithField("output", result.LastLines).Warn("a command has failed")
		result.Err += "; its output is in the agent's log on " + r.node
		result.LastLines = ""
	}
	return result
}

// Log is the agent's log, for what a source must keep on this host.
func (a *Agent) Log() logrus.FieldLogger { return a.log }
