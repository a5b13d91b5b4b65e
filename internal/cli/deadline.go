package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/guard"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/notify"
	"github.com/zedkube/zedkube/internal/site"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// wedgedTimeout is the wait for each answer of an agent that may be wedged.
	wedgedTimeout  = 5 * time.Second
	resendInterval = 200 * time.Millisecond
)

// After these, whoever has asked for a shutdown with a deadline must not power the node off by other means.
var (
	// ErrCalledOff means that an operator has cancelled the shutdown, as when the mains return.
	ErrCalledOff = errors.New("the shutdown has been cancelled, and the node stays on")
	// ErrNotStopped means that the node powers off with work that may still run.
	ErrNotStopped = errors.New("the node is powering off, but its work has not all been stopped")
)

// urgentShutdown is shutdown --deadline on this host. It asks no question, and counts on neither the API nor the
// agent. If no agent runs, the command runs one itself. If none does the job, the command runs actions.shutdown.
type urgentShutdown struct {
	*App
	cfg config.Config
	// actionInDoubt is set if a mistake in the configuration may have cost it actions.shutdown.
	actionInDoubt bool
	request       model.Request
	deadline      time.Time
	ownAgent      sync.WaitGroup
	isAgent       bool // ownAgent has been started
}

// shutDownInTime returns once the shutdown action has run, or with NoWait once that is left to the host's own agent.
func (a *App) shutDownInTime(ctx context.Context, folders config.Folders, f *site.Follower) error {
	request := f.Request
	chosen := config.Choose(a.ConfigFile, notify.Check)
	u := urgentShutdown{App: a, cfg: chosen.Config, actionInDoubt: slices.Contains(chosen.Doubts, "actions"), request: request, deadline: time.Now().Add(request.Deadline)}
	u.cfg.RunDir = folders.RunDir
	u.cfg.StateDir = folders.StateDir
	defer u.ownAgent.Wait()
	ctx, stopOwnAgent := context.WithCancel(ctx)
	defer stopOwnAgent()

	for {
		switch err := u.handOver(ctx); {
		case ctx.Err() != nil:
			return errors.New("interrupted before an agent had accepted the shutdown")
		case errors.Is(err, fs.ErrPermission):
			return err
		case err != nil:
			return u.powerOff(ctx, "No agent has accepted the shutdown: "+err.Error())
		case f.NoWait && !u.isAgent:
			status, _ := control.Status(ctx, folders.RunDir) // it is only shown
			return a.printAccepted(f, status)
		}
		row := u.await(ctx)
		if row.Reason != ds.ReasonStateLost || !row.State.Ended() {
			return u.conclude(ctx, row)
		}
		a.printMessage("The agent has come back without the shutdown, and is asked again.")
	}
}

// handOver tries until an agent has recorded the request. It returns the last cause if none has in time.
func (u *urgentShutdown) handOver(ctx context.Context) error {
	by := u.deadline.Add(-model.ShutdownReserve(u.request.Deadline))
	warned := false
	for {
		request := u.request
		request.Deadline = time.Until(u.deadline)
		sendCtx, cancel := context.WithTimeout(ctx, min(wedgedTimeout, max(time.Until(by), resendInterval)))
		err := control.Send(sendCtx, u.cfg.RunDir, request)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("the agent does not answer")
		}
		switch {
		case err == nil || ctx.Err() != nil || errors.Is(err, fs.ErrPermission) || time.Until(by) <= 2*resendInterval:
			return err
		case errors.Is(err, control.ErrNoAgent):
			if err := u.standIn(ctx); errors.Is(err, fs.ErrPermission) {
				return fmt.Errorf("%w; try sudo", err)
			}
		case !warned:
			warned = true
			u.printMessage(fmt.Sprintf("Not accepted: %v. If that lasts for %s, this command powers the node off itself.", err, time.Until(by).Round(time.Second)))
		}
		host.Sleep(ctx, resendInterval)
	}
}

// standIn starts an agent in this process, once, unless another has the state folder.
func (u *urgentShutdown) standIn(ctx context.Context) error {
	if u.isAgent {
		return nil
	}
	// The agent keeps a deadline without its record, so a folder that is merely broken does not stop it.
	switch release, err := host.Lock(u.cfg.StateDir); {
	case err == nil:
		release()
	case errors.Is(err, host.ErrLocked), errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0:
		return err
	}
	u.isAgent = true
	u.printMessage("The agent is not running, so this command takes its place until the power goes.")
	u.ownAgent.Go(func() {
		if err := u.RunAgent(ctx); err != nil {
			u.warn(fmt.Errorf("the agent has ended: %w", err))
		}
	})
	return nil
}

// await follows the shutdown until its action has started, or the time for that is up.
func (u *urgentShutdown) await(ctx context.Context) (row site.Row) {
	watching, cancel := context.WithDeadline(ctx, u.deadline)
	defer cancel()
	// An agent that has accepted gets longer than one has to accept, so that it acts first.
	tooLate := time.AfterFunc(time.Until(u.deadline)-min(u.request.Deadline/20, 5*time.Second), cancel)
	defer tooLate.Stop()
	f := &site.Follower{Request: u.request, OnNode: true, Tasks: []site.Task{{Request: u.request.ID}}}
	isDone := func(o site.Observation) bool {
		roll := observeHere(f, o)
		row = roll.Nodes[0]
		if row.State == model.OrderDrained {
			tooLate.Stop()
		}
		hasActed := len(u.cfg.Actions.Shutdown) == 0 && row.State == model.OrderDrained || u.hasActed()
		if o.Outage != "" && !hasActed && !row.State.Ended() {
			_ = u.standIn(ctx) // powerOff is the last resort
		}
		// The action of this process's own agent would be killed with it.
		return roll.Result == site.Failed || roll.Result == site.Succeeded && (!u.isAgent || hasActed)
	}
	// Nothing but the deadline ends the wait, not even an output that has gone.
	for u.watchAgent(watching, u.cfg.Folders(), u.request.Deadline, isDone) != nil && watching.Err() == nil {
		host.Sleep(watching, resendInterval)
	}
	return row
}

func (u *urgentShutdown) hasActed() bool {
	record, err := host.LoadRecord(u.cfg.StateDir)
	return err == nil && record.Op != nil && record.Op.State == model.Acted && record.Op.Kind == ds.Shutdown
}

func (u *urgentShutdown) conclude(ctx context.Context, row site.Row) error {
	warning, skipped := skippedDrain(row)
	switch staysOn := len(u.cfg.Actions.Shutdown) == 0; {
	case row.State == model.OrderCancelled:
		u.awaitBackOut(ctx)
		return ErrCalledOff
	case row.State.Ended():
		return u.powerOff(ctx, "The agent has given up: "+row.Message)
	case row.State != model.OrderDrained && ctx.Err() == nil:
		return u.powerOff(ctx, "The agent has not powered the node off in time")
	case row.State != model.OrderDrained && u.isAgent:
		return errors.New("interrupted, and the agent that this command ran has ended with it; the next agent takes the shutdown up, until zedkube cancel")
	case row.State != model.OrderDrained:
		return errors.New("stopped following, but the shutdown goes on: zedkube status shows it, and zedkube cancel backs out")
	case staysOn && skipped:
		return fmt.Errorf("%s. %s stays on, because no actions.shutdown is known", warning.Message, row.Name)
	case staysOn && u.actionInDoubt:
		return errors.New(row.Name + " has stopped its work, but stays on: the mistake in the configuration hides actions.shutdown")
	case staysOn:
		u.printMessage(row.Name + " has stopped its work. It stays on, because actions.shutdown is empty.")
	case skipped:
		return fmt.Errorf("%w: %s", ErrNotStopped, warning.Message)
	default:
		u.printMessage(row.Name + " is powering off.")
	}
	return nil
}

// awaitBackOut keeps this process's own agent running until the node is at work again, since no other would see to that.
func (u *urgentShutdown) awaitBackOut(ctx context.Context) {
	if !u.isAgent {
		return
	}
	u.printMessage("The shutdown is cancelled. This command stays until the node is back at work.")
	f := &site.Follower{OnNode: true, Tasks: []site.Task{{}}}
	// After Ctrl-C the next agent does the rest.
	_ = u.watchAgent(ctx, u.cfg.Folders(), reconnectTimeout, func(o site.Observation) bool { return observeHere(f, o).Result != site.Undecided })
}

// powerOff runs actions.shutdown with no drain. It returns ErrNotStopped if that has worked.
func (u *urgentShutdown) powerOff(ctx context.Context, why string) error {
	if len(u.cfg.Actions.Shutdown) == 0 {
		return errors.New(why + ". The node stays on, because no actions.shutdown is known")
	}
	u.printMessage(why + ". Running actions.shutdown now.")
	// The shutdown signals this process too, which must not stop the action.
	ctx = context.WithoutCancel(ctx)
	if u.cfg.Guard.Enabled {
		guardCtx, cancel := context.WithTimeout(ctx, time.Until(u.deadline)/2)
		defer cancel()
		if err := guard.Remove(guardCtx, u.cfg.Guard); err != nil {
			u.printMessage("Warning: " + err.Error())
		}
	}
	published, _ := readPublished(u.cfg.RunDir)
	result := u.cfg.Runner().Run(ctx, cmp.Or(published.Node, u.cfg.Node), model.Run{Command: model.RunShutdown, Operation: ds.Shutdown, PassesInhibitors: true})
	if result.Err != "" && !result.Signalled {
		return errors.New("the shutdown action has failed: " + result.ErrWithOutput())
	}
	return ErrNotStopped
}
