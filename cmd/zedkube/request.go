package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const requestHelp = `

It follows the drain, and exits with 0 once the node is drained, or with 1 if the
request fails or is cancelled. Ctrl-C stops following and leaves the request standing.`

func newReboot(o *options) *cobra.Command {
	return asking(o, ds.Reboot, &cobra.Command{
		Short: "Drain this node, then reboot it",
		Long:  "Drain this node, reboot it, and put it back to work after the boot." + requestHelp,
		Example: `  zedkube reboot --reason "new kernel"
  zedkube reboot --no-wait
  zedkube reboot --stop-vms --yes`,
	})
}

func newShutdown(o *options) *cobra.Command {
	return asking(o, ds.Shutdown, &cobra.Command{
		Short:   "Drain this node, then power it off",
		Long:    "Drain this node and power it off. It goes back to work at power-on." + requestHelp,
		Example: `  zedkube shutdown --skip-window --reason "replacing a fan"`,
	})
}

func newDrain(o *options) *cobra.Command {
	return asking(o, ds.Drain, &cobra.Command{
		Short:   "Drain this node, and keep it so until a boot or cancel",
		Long:    "Drain this node. It stays drained until it boots, or until zedkube cancel. Another source\ncan still reboot it meanwhile, unless you put it on hold (the annotation zedkube.io/hold)." + requestHelp,
		Example: "  zedkube drain && ./flash-firmware && zedkube cancel",
	})
}

// asking makes cmd request the operation.
func asking(o *options, operation ds.Operation, cmd *cobra.Command) *cobra.Command {
	request := model.Request{Operation: operation}
	var noWait, yes bool
	cmd.Use, cmd.Args = string(operation), noNode("it acts on this node; for another, run: kubectl annotate node NODE zedkube.io/request="+string(operation))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := o.load()
		if err != nil {
			return err
		}
		if !yes {
			if err := confirm(cmd, questionsAbout(request.Overrides)...); err != nil {
				return err
			}
		}
		if err := send(cmd.Context(), cfg.RunDir, model.Command{Request: request}); err != nil {
			return err
		}
		if noWait {
			return accepted(cmd, o, cfg.RunDir, fmt.Sprintf("The %s is accepted. zedkube status shows it; zedkube cancel backs out.", operation))
		}
		return await(cmd, o, cfg.RunDir, operation)
	}
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the request is accepted")
	cmd.Flags().StringVar(&request.Detail, "reason", "", "why, as `TEXT` for the status and the history")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "confirm the overrides without being asked")
	addOverrides(cmd, &request.Overrides)
	o.addOutput(cmd)
	return cmd
}

func send(ctx context.Context, runDir string, command model.Command) error {
	err := control.Send(ctx, runDir, command)
	if errors.Is(err, control.ErrGone) || errors.Is(err, context.Canceled) {
		return fmt.Errorf("no answer (%w); zedkube status shows whether the command was recorded", err)
	}
	return err
}

// accepted ends a command that does not wait.
func accepted(cmd *cobra.Command, o *options, runDir, text string) error {
	o.say(cmd, text)
	if !o.json {
		return nil
	}
	// The command has succeeded, even if the node is already going down.
	if status, err := control.Status(cmd.Context(), runDir); err == nil {
		return (&jsonLines[ds.DrainStatus]{out: cmd.OutOrStdout()}).write(status)
	}
	return nil
}

func await(cmd *cobra.Command, o *options, runDir string, operation ds.Operation) error {
	status, err := follow(cmd, o, runDir, func(s ds.DrainStatus) bool { return s.Phase == ds.Complete || fateOf(operation, s) != nil })
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("stopped following, but the %s goes on: zedkube status shows it, and zedkube cancel backs out", operation)
	}
	if err == nil {
		err = fateOf(operation, status)
	}
	if err == nil && operation != ds.Drain {
		err = actionFailure(cmd.Context(), runDir)
	}
	if err != nil {
		return err
	}
	if status.Operation == ds.Drain {
		o.say(cmd, status.Node+" is drained. It stays so until it boots, or until zedkube cancel.")
	} else {
		o.say(cmd, fmt.Sprintf("%s is drained, and the %s goes ahead.", status.Node, status.Operation))
	}
	return nil
}

// actionFailure catches an action that fails at once, as a refused one does.
func actionFailure(ctx context.Context, runDir string) (failure error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// The agent going away is what a working action looks like.
	_ = control.Follow(ctx, runDir, func(s ds.DrainStatus) bool {
		if s.Failure != nil && s.Failure.Reason == ds.ReasonActionFailed {
			failure = errors.New(s.Failure.Message)
		}
		return failure == nil
	})
	return failure
}

// fateOf says why our request no longer stands, or returns nil if it does.
func fateOf(operation ds.Operation, status ds.DrainStatus) error {
	i := slices.IndexFunc(status.Requests, func(r ds.Request) bool { return r.Source == control.Source })
	switch {
	case i >= 0 && status.Requests[i].Operation == operation:
		return nil
	case i >= 0:
		return fmt.Errorf("the %s has been replaced by a %s (%s)", operation, status.Requests[i].Operation, status.Requests[i].Detail)
	case status.Failure != nil && status.Failure.Reason != ds.ReasonCancelled:
		return fmt.Errorf("the %s has failed: %s", operation, status.Failure.Message)
	}
	return fmt.Errorf("the %s has been cancelled", operation)
}
