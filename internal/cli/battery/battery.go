// Package battery shuts this host down before a deadline, without counting on its agent. If none
// runs, the command runs one itself. If none does the job, the command runs actions.shutdown.
package battery

import (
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
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// answerTimeout is the wait for each answer of an agent that may be wedged.
	answerTimeout = 5 * time.Second
	retryInterval = 200 * time.Millisecond
)

// After these, whoever has asked must not power the node off by other means.
var (
	// ErrCalledOff means that an operator has cancelled the shutdown, as when the mains return.
	ErrCalledOff = errors.New("the shutdown has been cancelled, and the node stays on")
	// ErrNotStopped means that the node powers off with work that may still run.
	ErrNotStopped = errors.New("the node is powering off, but its work has not all been stopped")
)

// errForgotten means that an agent has come back without the request, as one does that could not record it.
var errForgotten = errors.New("the agent has lost the request")

// Shutdown is one shutdown with a deadline.
type Shutdown struct {
	Config  config.Config
	Node    string
	Request model.Request
	// NoWait leaves the shutdown to the host's own agent, once that has accepted it.
	NoWait bool
	// ActionInDoubt is set if a mistake in the configuration may have cost it actions.shutdown.
	ActionInDoubt bool

	// Say prints a remark, and Follow the agent's status until done accepts one.
	Say    func(text string)
	Follow func(ctx context.Context, done func(ds.DrainStatus) bool) (ds.DrainStatus, error)
	// RunAgent is an agent in this process, until ctx ends.
	RunAgent func(ctx context.Context)

	deadline time.Time
	ownAgent sync.WaitGroup
	isAgent  bool // RunAgent has been started
}

// Run returns once the shutdown action has run, or with NoWait once it is left to the agent.
func (b *Shutdown) Run(ctx context.Context) (leftToAgent bool, err error) {
	b.deadline = time.Now().Add(b.Request.Deadline)
	defer b.ownAgent.Wait()
	ctx, stopOwnAgent := context.WithCancel(ctx)
	defer stopOwnAgent()

	// An agent that has accepted gets longer, so that it acts first.
	acceptBy := b.deadline.Add(-model.ShutdownReserve(b.Request.Deadline))
	actBy := b.deadline.Add(-min(b.Request.Deadline/20, 5*time.Second))

	for err = errForgotten; errors.Is(err, errForgotten); {
		err = b.handOver(ctx, acceptBy)
		switch {
		case ctx.Err() != nil:
			return false, errors.New("interrupted before an agent had accepted the shutdown")
		case errors.Is(err, fs.ErrPermission):
			return false, err
		case err != nil:
			return false, b.powerOff(ctx, "No agent has accepted the shutdown: "+err.Error())
		case b.NoWait && !b.isAgent:
			return true, nil
		}
		err = b.await(ctx, actBy)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return false, b.powerOff(ctx, "The agent has not powered the node off in time")
	case errors.Is(err, context.Canceled) && b.isAgent:
		return false, errors.New("interrupted, and the agent that this command ran has ended with it; the next agent takes the shutdown up, until zedkube cancel")
	case errors.Is(err, context.Canceled):
		return false, errors.New("stopped following, but the shutdown goes on: zedkube status shows it, and zedkube cancel backs out")
	}
	return false, err
}

// handOver tries until an agent has recorded the request. It returns the last cause if none has by then.
func (b *Shutdown) handOver(ctx context.Context, by time.Time) error {
	warned := false
	for {
		request := b.Request
		request.Deadline = time.Until(b.deadline)
		sendCtx, cancel := context.WithTimeout(ctx, min(answerTimeout, max(time.Until(by), retryInterval)))
		err := control.Send(sendCtx, b.Config.RunDir, model.Command{Request: request})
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
			b.Say(fmt.Sprintf("Not accepted: %v. If that lasts for %s, this command powers the node off itself.", err, time.Until(by).Round(time.Second)))
		}
		host.Sleep(ctx, retryInterval)
	}
}

// standIn starts an agent in this process, once, unless another has the state folder.
func (b *Shutdown) standIn(ctx context.Context) error {
	if b.isAgent {
		return nil
	}
	// The agent keeps a deadline without its record, so a folder that is merely broken does not stop it.
	switch release, err := host.Lock(b.Config.StateDir); {
	case err == nil:
		release()
	case errors.Is(err, host.ErrLocked), errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0:
		return err
	}
	b.isAgent = true
	b.Say("The agent is not running, so this command takes its place until the power goes.")
	b.ownAgent.Go(func() { b.RunAgent(ctx) })
	return nil
}

// await follows the shutdown until its action has started. It returns context.DeadlineExceeded if that is not by then.
func (b *Shutdown) await(ctx context.Context, by time.Time) error {
	followCtx, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	var watchdog sync.WaitGroup
	var knowsRequest bool
	watchdog.Go(func() { knowsRequest = b.watchAgent(ctx, followCtx) })

	var status ds.DrainStatus
	err := control.ErrGone
	for err != nil && followCtx.Err() == nil {
		status, err = b.Follow(followCtx, func(s ds.DrainStatus) bool {
			return s.Phase == ds.Complete && s.Operation == ds.Shutdown || control.RequestError(b.Request, s) != nil
		})
		if err != nil {
			host.Sleep(followCtx, retryInterval)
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
	ended := control.RequestError(b.Request, status)
	switch failure := status.Failure; {
	case ended == nil:
		return b.awaitAction(ctx, status)
	case failure != nil && (failure.Reason == ds.ReasonActionFailed || failure.Reason == ds.ReasonTimedOut):
		return b.powerOff(ctx, "The agent has given up: "+failure.Message)
	case !knowsRequest:
		b.Say("The agent has come back without the shutdown, and is asked again.")
		return errForgotten
	}
	b.awaitBackOut(ctx)
	return ErrCalledOff
}

// watchAgent stands in for an agent that dies, until watching ends. It returns whether the
// agent that answered last has had the request, so that only an operator can have taken it away.
func (b *Shutdown) watchAgent(ctx, watching context.Context) (knowsRequest bool) {
	knowsRequest = true
	for {
		err := control.Follow(watching, b.Config.RunDir, func(s ds.DrainStatus) bool {
			knowsRequest = knowsRequest || control.RequestError(b.Request, s) == nil
			return true
		})
		if watching.Err() != nil {
			return knowsRequest
		}
		knowsRequest = false
		if errors.Is(err, control.ErrNoAgent) && !b.hasActed() {
			_ = b.standIn(ctx) // powerOff is the last resort
		}
		host.Sleep(watching, retryInterval)
	}
}

// awaitBackOut keeps this process's own agent running until the node is at work again, since no other would see to that.
func (b *Shutdown) awaitBackOut(ctx context.Context) {
	if !b.isAgent {
		return
	}
	b.Say("The shutdown is cancelled. This command stays until the node is back at work.")
	// After Ctrl-C the next agent does the rest.
	_, _ = b.Follow(ctx, func(s ds.DrainStatus) bool { return s.Phase != ds.BackingOut && s.Phase != ds.Recovering })
}

// awaitAction keeps this process's own agent running while the action does, which would be killed with it.
func (b *Shutdown) awaitAction(ctx context.Context, complete ds.DrainStatus) error {
	skipped := slices.IndexFunc(complete.Warnings, func(w ds.Blocker) bool { return w.Reason == ds.ReasonDrainSkipped })
	switch staysOn := len(b.Config.Actions.Shutdown) == 0; {
	case staysOn && skipped >= 0:
		return fmt.Errorf("%s. %s stays on, because no actions.shutdown is known", complete.Warnings[skipped].Message, complete.Node)
	case staysOn && b.ActionInDoubt:
		return errors.New(complete.Node + " has stopped its work, but stays on: the mistake in the configuration hides actions.shutdown")
	case staysOn:
		b.Say(complete.Node + " has stopped its work. It stays on, because actions.shutdown is empty.")
		return nil
	}
	for {
		if err := control.ImmediateActionError(ctx, b.Config.RunDir); err != nil {
			return err
		}
		if !b.isAgent || b.hasActed() || ctx.Err() != nil || time.Now().After(b.deadline) {
			break
		}
		host.Sleep(ctx, retryInterval)
	}
	if skipped >= 0 {
		return fmt.Errorf("%w: %s", ErrNotStopped, complete.Warnings[skipped].Message)
	}
	b.Say(complete.Node + " is powering off.")
	return nil
}

func (b *Shutdown) hasActed() bool {
	record, err := host.LoadRecord(b.Config.StateDir)
	return err == nil && record.Op != nil && record.Op.State == model.Acted && record.Op.Kind == ds.Shutdown
}

// powerOff runs actions.shutdown with no drain. It returns ErrNotStopped if that has worked.
func (b *Shutdown) powerOff(ctx context.Context, why string) error {
	if len(b.Config.Actions.Shutdown) == 0 {
		return errors.New(why + ". The node stays on, because no actions.shutdown is known")
	}
	b.Say(why + ". Running actions.shutdown now.")
	// The shutdown signals this process too, which must not stop the action.
	ctx = context.WithoutCancel(ctx)
	if b.Config.Guard.Enabled {
		guardCtx, cancel := context.WithTimeout(ctx, time.Until(b.deadline)/2)
		defer cancel()
		if err := guard.Remove(guardCtx, b.Config.Guard); err != nil {
			b.Say("Warning: " + err.Error())
		}
	}
	result := b.Config.Runner().Run(ctx, b.Node, model.Run{Command: model.RunShutdown, Operation: ds.Shutdown, PassesInhibitors: true})
	if result.Err != "" && !result.Signalled {
		return errors.New("the shutdown action has failed: " + result.ErrWithOutput())
	}
	return ErrNotStopped
}
