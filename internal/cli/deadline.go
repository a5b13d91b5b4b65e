package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/guard"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/zedkube"
)

const (
	// answerTimeout is the wait for each answer of an agent that may be wedged.
	answerTimeout = 5 * time.Second
	retryInterval = 200 * time.Millisecond
)

// batteryShutdown is a shutdown with a deadline on this host, which cannot count on its agent.
// If none runs, the command runs one itself. If none does the job, the command runs actions.shutdown.
type batteryShutdown struct {
	*App
	cfg      config.Config
	request  model.Request
	deadline time.Time

	ownAgent sync.WaitGroup
	isAgent  bool // this process has started an agent
}

// shutDownInTime asks no question, and needs no API.
func (a *App) shutDownInTime(ctx context.Context, folders config.Folders, request model.Request, noWait bool) error {
	cfg := a.lastGoodConfig(folders)
	b := &batteryShutdown{App: a, cfg: cfg, request: request, deadline: time.Now().Add(request.Deadline)}
	defer b.ownAgent.Wait()
	ctx, stopOwnAgent := context.WithCancel(ctx)
	defer stopOwnAgent()

	// An agent that has accepted gets longer, so that it acts first.
	acceptBy := b.deadline.Add(-min(request.Deadline/4, time.Minute))
	actBy := b.deadline.Add(-min(request.Deadline/20, 5*time.Second))

	err := b.handOver(ctx, acceptBy)
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted before an agent had accepted the shutdown")
	case errors.Is(err, fs.ErrPermission):
		return err
	case err != nil:
		return b.powerOff(ctx, "No agent has accepted the shutdown: "+err.Error())
	case noWait && !b.isAgent:
		return a.printAccepted(ctx, cfg.RunDir, "The shutdown is accepted. zedkube status shows it; zedkube cancel backs out.")
	}

	err = b.await(ctx, actBy)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return b.powerOff(ctx, "The agent has not powered the node off in time")
	case errors.Is(err, context.Canceled) && b.isAgent:
		return errors.New("interrupted, and the agent that this command ran has ended with it; the next agent takes the shutdown up, until zedkube cancel")
	case errors.Is(err, context.Canceled):
		return errors.New("stopped following, but the shutdown goes on: zedkube status shows it, and zedkube cancel backs out")
	}
	return err
}

// lastGoodConfig is the file's, or if that has a mistake, the one that the agent last ran.
// With neither there is no action, since the default one may not be what the site wants.
func (a *App) lastGoodConfig(folders config.Folders) config.Config {
	cfg, err := a.loadConfig()
	if err != nil {
		cfg, err = config.LoadRunning(folders.RunDir)
	}
	if err != nil {
		cfg = config.Config{}
	}
	cfg.RunDir = folders.RunDir
	cfg.StateDir = folders.StateDir
	return cfg
}

// handOver tries until an agent has recorded the request. It returns the last cause if none has by then.
func (b *batteryShutdown) handOver(ctx context.Context, by time.Time) error {
	warned := false
	for {
		request := b.request
		request.Deadline = time.Until(b.deadline)
		sendCtx, cancel := context.WithTimeout(ctx, min(answerTimeout, time.Until(by)))
		err := control.Send(sendCtx, b.cfg.RunDir, model.Command{Request: request})
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("the agent does not answer")
		}
		switch {
		case err == nil || ctx.Err() != nil || errors.Is(err, fs.ErrPermission) || time.Until(by) <= 2*retryInterval:
			return err
		case errors.Is(err, control.ErrNoAgent):
			if err := b.standIn(ctx); errors.Is(err, fs.ErrPermission) {
				return fmt.Errorf("%w; try sudo", err)
			}
		case !warned:
			warned = true
			b.printMessage(fmt.Sprintf("Not accepted: %v. If that lasts for %s, this command powers the node off itself.", err, time.Until(by).Round(time.Second)))
		}
		sleep(ctx, retryInterval)
	}
}

// standIn starts an agent in this process, once, unless another has the state folder.
func (b *batteryShutdown) standIn(ctx context.Context) error {
	if b.isAgent {
		return nil
	}
	release, err := host.Lock(b.cfg.StateDir)
	if err != nil {
		return err
	}
	release()
	b.isAgent = true
	b.printMessage("The agent is not running, so this command takes its place until the power goes.")
	b.ownAgent.Go(func() {
		if err := zedkube.Run(ctx, zedkube.Options{ConfigFile: b.ConfigFile, Log: b.ErrOut, Version: b.BuildVersion}); err != nil {
			_, _ = fmt.Fprintln(b.ErrOut, "zedkube: the agent has ended:", plain.Line(err.Error()))
		}
	})
	return nil
}

// await follows the shutdown until its action has started. It returns context.DeadlineExceeded if that is not by then.
func (b *batteryShutdown) await(ctx context.Context, by time.Time) error {
	followCtx, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	var watchdog sync.WaitGroup
	watchdog.Go(func() {
		for followCtx.Err() == nil {
			if _, err := control.Status(followCtx, b.cfg.RunDir); errors.Is(err, control.ErrNoAgent) && !b.hasActed() {
				_ = b.standIn(ctx) // powerOff is the last resort
			}
			sleep(followCtx, time.Second)
		}
	})

	var status ds.DrainStatus
	err := control.ErrGone
	for err != nil && followCtx.Err() == nil {
		status, err = b.follow(followCtx, b.cfg.RunDir, func(s ds.DrainStatus) bool {
			return s.Phase == ds.Complete && s.Operation == ds.Shutdown || requestError(b.request, s) != nil
		})
		if err != nil {
			sleep(followCtx, retryInterval)
		}
	}
	if err != nil {
		err = followCtx.Err()
	}
	cancel()
	watchdog.Wait()
	if err != nil {
		return err
	}
	err = requestError(b.request, status)
	switch {
	case err == nil:
		return b.awaitAction(ctx, status.Node)
	case status.Failure != nil && status.Failure.Reason != ds.ReasonCancelled:
		return b.powerOff(ctx, "The agent has given up: "+status.Failure.Message)
	}
	return err // an operator has called it off, as when the mains return
}

// awaitAction keeps this process's own agent running while the action does, which would be killed with it.
func (b *batteryShutdown) awaitAction(ctx context.Context, node string) error {
	if len(b.cfg.Actions.Shutdown) == 0 {
		b.printMessage(node + " has stopped its work. It stays on, because actions.shutdown is empty.")
		return nil
	}
	for {
		if err := immediateActionError(ctx, b.cfg.RunDir); err != nil {
			return err
		}
		if !b.isAgent || b.hasActed() || ctx.Err() != nil || time.Now().After(b.deadline) {
			b.printMessage(node + " is powering off.")
			return nil
		}
		sleep(ctx, retryInterval)
	}
}

func (b *batteryShutdown) hasActed() bool {
	record, err := host.LoadRecord(b.cfg.StateDir)
	return err == nil && record.Op != nil && record.Op.State == model.Acted && record.Op.Kind == ds.Shutdown
}

// powerOff runs actions.shutdown with no drain.
func (b *batteryShutdown) powerOff(ctx context.Context, why string) error {
	command := b.cfg.Commands()[model.RunShutdown]
	if len(command.Command) == 0 {
		return errors.New(why + ". The node stays on, because no actions.shutdown is known")
	}
	b.printMessage(why + ". Running actions.shutdown now.")
	// The shutdown signals this process too, which must not stop the action.
	ctx = context.WithoutCancel(ctx)
	if b.cfg.Guard.Enabled {
		guardCtx, cancel := context.WithTimeout(ctx, time.Until(b.deadline)/2)
		defer cancel()
		if err := guard.Remove(guardCtx, b.cfg.Guard); err != nil {
			b.printMessage("Warning: " + err.Error())
		}
	}
	published, _ := readPublished(b.cfg.RunDir)
	result, err := host.Run(ctx, host.Command{
		Args:    command.Command,
		Timeout: command.Timeout,
		Env:     []string{"ZEDKUBE_NODE=" + cmp.Or(published.Node, b.cfg.Node), "ZEDKUBE_OPERATION=" + string(ds.Shutdown)},
	})
	if err != nil && !result.Signalled {
		return fmt.Errorf("the shutdown action has failed: %w", err)
	}
	return nil
}
