package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// RequestOptions are the flags of reboot, shutdown, drain and rollout.
type RequestOptions struct {
	Operation ds.Operation
	Reason    string
	Overrides model.Overrides
	NoWait    bool
	Yes       bool
}

// Request asks the agent for an operation, and follows it until the drain is over.
func (a *App) Request(ctx context.Context, options RequestOptions) error {
	if options.Overrides.WithoutAPI && options.Operation == ds.Drain {
		return UsageError("a drain needs the API; --without-api is for reboot and shutdown")
	}
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	if !options.Yes {
		if err := a.confirm(ctx, overrideQuestions(options.Overrides)...); err != nil {
			return err
		}
	}
	request := model.Request{Operation: options.Operation, Detail: options.Reason, Overrides: options.Overrides}
	if err := send(ctx, cfg.RunDir, model.Command{Request: request}); err != nil {
		return err
	}
	if options.NoWait {
		message := fmt.Sprintf("The %s is accepted. zedkube status shows it; zedkube cancel backs out.", options.Operation)
		return a.printAccepted(ctx, cfg.RunDir, message)
	}
	return a.awaitRequest(ctx, cfg.RunDir, options.Operation)
}

// send returns once the agent has recorded the command, or says why it has not.
func send(ctx context.Context, runDir string, command model.Command) error {
	err := control.Send(ctx, runDir, command)
	if errors.Is(err, control.ErrGone) || errors.Is(err, context.Canceled) {
		return fmt.Errorf("no answer (%w); zedkube status shows whether the command was recorded", err)
	}
	return err
}

// printAccepted ends a command that does not wait.
func (a *App) printAccepted(ctx context.Context, runDir, message string) error {
	a.printMessage(message)
	if !a.JSON {
		return nil
	}
	status, err := control.Status(ctx, runDir)
	if err != nil {
		return nil //nolint:nilerr // the command has succeeded, even if the node is already going down
	}
	lines := jsonLines[ds.DrainStatus]{out: a.Out}
	return lines.write(status)
}

func (a *App) awaitRequest(ctx context.Context, runDir string, operation ds.Operation) error {
	status, err := a.follow(ctx, runDir, func(s ds.DrainStatus) bool {
		return s.Phase == ds.Complete || requestError(operation, s) != nil
	})
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("stopped following, but the %s goes on: zedkube status shows it, and zedkube cancel backs out", operation)
	}
	if err != nil {
		return err
	}
	if err := requestError(operation, status); err != nil {
		return err
	}
	if operation != ds.Drain {
		if err := immediateActionError(ctx, runDir); err != nil {
			return err
		}
	}

	skipped := slices.ContainsFunc(status.Warnings, func(w ds.Blocker) bool { return w.Reason == ds.ReasonDrainSkipped })
	switch {
	case skipped && operation == ds.Drain:
		// Another request's permission has skipped it. A script must not go on as if the node were empty.
		return fmt.Errorf("the drain of %s has been skipped, and its VMs and pods may still run", status.Node)
	case skipped:
		a.printMessage(fmt.Sprintf("The drain of %s is skipped, and the %s goes ahead.", status.Node, status.Operation))
	case status.Operation == ds.Drain:
		a.printMessage(status.Node + " is drained. It stays so until it boots, or until zedkube cancel.")
	default:
		a.printMessage(fmt.Sprintf("%s is drained, and the %s goes ahead.", status.Node, status.Operation))
	}
	return nil
}

// requestError says why the command line's request no longer stands, or is nil if it does.
func requestError(operation ds.Operation, status ds.DrainStatus) error {
	for _, request := range status.Requests {
		if request.Source != control.Source {
			continue
		}
		if request.Operation != operation {
			return fmt.Errorf("the %s has been replaced by a %s (%s)", operation, request.Operation, request.Detail)
		}
		return nil
	}
	if status.Failure != nil && status.Failure.Reason != ds.ReasonCancelled {
		return fmt.Errorf("the %s has failed: %s", operation, status.Failure.Message)
	}
	return fmt.Errorf("the %s has been cancelled", operation)
}

// immediateActionError catches a reboot or shutdown action that fails at once, as a refused one does.
func immediateActionError(ctx context.Context, runDir string) (failure error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// A lost connection is no error here: an action that works ends the agent.
	_ = control.Follow(ctx, runDir, func(s ds.DrainStatus) bool {
		if s.Failure != nil && s.Failure.Reason == ds.ReasonActionFailed {
			failure = errors.New(s.Failure.Message)
		}
		return failure == nil
	})
	return failure
}
