package main

// The commands that start or end an operation.

import (
	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const requestHelp = `

It follows the drain, and exits with 0 once that is over, or with 1 if the request
fails or is cancelled. Ctrl-C stops following and leaves the request standing.`

func newReboot(app *cli.App) *cobra.Command {
	cmd := newRequest(app, ds.Reboot)
	cmd.Short = "Drain this node, then reboot it"
	cmd.Long = "Drain this node, reboot it, and put it back to work after the boot." + requestHelp
	cmd.Example = `  zedkube reboot --reason "new kernel"
  zedkube reboot --no-wait
  zedkube reboot --stop-vms --yes
  zedkube reboot --without-api    # Kubernetes is down, and a reboot may bring it back`
	return cmd
}

func newShutdown(app *cli.App) *cobra.Command {
	cmd := newRequest(app, ds.Shutdown)
	cmd.Short = "Drain this node, then power it off"
	cmd.Long = "Drain this node and power it off. It goes back to work at power-on." + requestHelp
	cmd.Example = `  zedkube shutdown --skip-window --reason "replacing a fan"`
	return cmd
}

func newDrain(app *cli.App) *cobra.Command {
	cmd := newRequest(app, ds.Drain)
	cmd.Short = "Drain this node, and keep it so until a boot or cancel"
	cmd.Long = `Drain this node. It stays drained until it boots, or until zedkube cancel. Another source
can still reboot it meanwhile, unless you put it on hold (the annotation zedkube.io/hold).` + requestHelp
	cmd.Example = "  zedkube drain && ./flash-firmware && zedkube cancel"
	hideWithoutAPI(cmd)
	return cmd
}

// newRequest returns the command that asks for the operation, without its help.
func newRequest(app *cli.App, operation ds.Operation) *cobra.Command {
	options := cli.RequestOptions{Operation: operation}
	cmd := &cobra.Command{
		Use:  string(operation),
		Args: noArgs("it acts on this node; for another, run: kubectl annotate node NODE zedkube.io/request=" + string(operation)),
		RunE: func(cmd *cobra.Command, _ []string) error { return app.Request(cmd.Context(), options) },
	}
	cmd.Flags().BoolVar(&options.NoWait, "no-wait", false, "return once the request is accepted")
	cmd.Flags().StringVar(&options.Reason, "reason", "", "why, as `TEXT` for the status and the history")
	cmd.Flags().BoolVarP(&options.Yes, "yes", "y", false, "confirm the overrides without being asked")
	addOverrides(cmd, &options.Overrides)
	addOutput(cmd, app)
	return cmd
}

func newRollout(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Restart this node's outdated driver pods, under a drain",
		Long: `Start the configured rollouts that wait to be asked (automatic: false).
It returns once the agent has accepted. If no pod is outdated, nothing happens.`,
		Example: "  zedkube rollout && zedkube status --watch",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return app.Request(cmd.Context(), cli.RequestOptions{Operation: ds.Rollout, NoWait: true})
		},
	}
	addOutput(cmd, app)
	return cmd
}

func newCancel(app *cli.App) *cobra.Command {
	var options cli.CancelOptions
	cmd := &cobra.Command{
		Use:   "cancel",
		Short: "Withdraw every request, and put this node back to work",
		Long: `Withdraw every request, whoever made it, and clear a failure. The agent deletes its
migrations, starts what it has stopped, lifts its cordon and releases the turn.
Once the reboot or shutdown has started, it is too late.`,
		Example: `  zedkube cancel
  zedkube cancel --no-wait`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return app.Cancel(cmd.Context(), options) },
	}
	cmd.Flags().BoolVar(&options.NoWait, "no-wait", false, "return once the cancellation is accepted")
	addOutput(cmd, app)
	return cmd
}

func newRelease(app *cli.App) *cobra.Command {
	var options cli.ReleaseOptions
	cmd := &cobra.Command{
		Use:   "release NODE",
		Short: "Free the turn of a node whose agent is dead",
		Long: `Free a node's turn, after showing what that risks. Time alone never frees a turn.
Use it when the node or its agent will not come back soon. If the agent is alive,
run zedkube cancel there instead.`,
		Example: `  zedkube release n2
  zedkube release n2 --uncordon --yes --kubeconfig site7.yaml`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return app.Release(cmd.Context(), args[0], options) },
	}
	cmd.Flags().BoolVarP(&options.Yes, "yes", "y", false, "release without being asked")
	cmd.Flags().BoolVar(&options.Uncordon, "uncordon", false, "also lift the cordon, if zedkube has set it")
	addKubeconfig(cmd, app)
	addContext(cmd, app)
	addOutput(cmd, app)
	return cmd
}
