package zedkube

import (
	"context"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

// start takes a step in the background, so that the loop never waits for one.
func (a *agent) start(ctx context.Context, s model.Step) {
	a.state.Attempts.Start(s)
	watcher, node := a.watcher, a.naming.node
	log := a.log.WithFields(logrus.Fields{"step": s.Key().Verb, "object": s.Key().Ref.String()})
	a.steps.Go(func() {
		var result model.Result
		var fresh *freshRead
		log.Debug("step starts")
		switch action := s.Action.(type) {
		case model.Run:
			log.Info("running a command")
			result = a.runCommand(ctx, action, node)
		case model.SetGuard:
			result = resultOf(a.setGuard(ctx, action.Armed))
		case model.Confirm:
			picture, err := watcher.Confirm(ctx, action)
			if result = resultOf(err); err == nil {
				fresh = &freshRead{s.Version, picture}
			}
		default:
			result = watcher.Do(ctx, s)
		}
		if result.Err != "" && !result.Conflict && !result.Refused && ctx.Err() == nil {
			log.WithField("error", result.Err).Warn("step has failed")
		} else {
			log.WithField("error", result.Err).Debug("step ends")
		}
		a.post(ctx, func() {
			a.state.Attempts.End(s, result, now())
			if fresh != nil {
				a.fresh = fresh
			}
		})
	})
}

func resultOf(err error) model.Result {
	if err != nil {
		return model.Result{Err: err.Error()}
	}
	return model.Result{}
}

func (a *agent) runCommand(ctx context.Context, run model.Run, node string) model.Result {
	command := a.cfg.Commands()[run.Command]
	if len(command.Command) == 0 {
		return model.Result{Err: "actions." + string(run.Command) + " is not configured"}
	}
	out, err := host.Run(ctx, host.Command{Args: command.Command, Timeout: command.Timeout,
		Env: []string{"ZEDKUBE_NODE=" + node, "ZEDKUBE_OPERATION=" + string(run.Operation), "ZEDKUBE_OS_VERSION=" + run.OSVersion}})
	result := resultOf(err)
	result.Output, result.Signalled = out.Stdout, out.Signalled
	return result
}

func (a *agent) setGuard(ctx context.Context, armed bool) error {
	if armed {
		return a.guard.Arm(ctx)
	}
	return a.guard.Lift(ctx)
}
