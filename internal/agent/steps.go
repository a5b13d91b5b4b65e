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
