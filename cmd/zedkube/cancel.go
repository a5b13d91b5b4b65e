package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func newCancel(o *options) *cobra.Command {
	var noWait bool
	cmd := &cobra.Command{
		Use:   "cancel",
		Short: "Withdraw every request, and put this node back to work",
		Long: `Withdraw every request, whoever made it, and clear a failure. The agent deletes its
migrations, starts what it has stopped, lifts its cordon and releases the turn.
Once the reboot or shutdown has started, it is too late.`,
		Example: `  zedkube cancel
  zedkube cancel --no-wait`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := o.load()
			if err != nil {
				return err
			}
			before, _ := control.Status(cmd.Context(), cfg.RunDir) // the next line reports a missing agent
			if err := send(cmd.Context(), cfg.RunDir, model.Command{Cancel: true}); err != nil {
				return err
			}
			for _, r := range before.Requests {
				if r.Source != control.Source {
					o.say(cmd, fmt.Sprintf("This also withdraws the %s that %s has asked for, until it asks again.", r.Operation, r.Source))
				}
			}
			if noWait {
				return accepted(cmd, o, cfg.RunDir, "Cancelled. zedkube status shows the back-out.")
			}
			status, err := follow(cmd, o, cfg.RunDir, backedOut)
			switch {
			case errors.Is(err, context.Canceled):
				return errors.New("stopped following, but the back-out goes on: zedkube status shows it")
			case err != nil:
				return err
			case len(status.Requests) > 0:
				o.say(cmd, "Cancelled, but "+status.Requests[0].Source+" has asked since.")
			default:
				o.say(cmd, "No request is left, and the node is at work.")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the cancellation is accepted")
	o.addOutput(cmd)
	return cmd
}

// backedOut knows that a requester is told Failed before the last marks are gone.
func backedOut(s ds.DrainStatus) bool {
	if s.Phase == ds.Failed {
		return !s.Cordoned && !s.HasTurn
	}
	return s.Phase != ds.BackingOut && s.Phase != ds.Recovering
}
