package main

// The commands that start or end an operation.

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli"
	"github.com/zedkube/zedkube/internal/cluster/order"
	"github.com/zedkube/zedkube/internal/model"
)

const requestHelp = `

On a node, it follows the drain, and exits with 0 once the node is drained; zedkube history has
what happens afterwards. A reboot, shutdown or drain replaces an earlier one of those three, with
its overrides. With --node, --selector or --all it needs only a kubeconfig: it makes a
NodeOperation, follows it, and exits with 0 if every node has succeeded. It asks first for a
shutdown, --selector or --all. It exits with 1 if the request fails or is cancelled.
Ctrl-C stops following and leaves the request standing.`

const otherNodeHint = "it acts on this node; for another, use --node"

func newReboot(app *cli.App) *cobra.Command {
	cmd := newRequest(app, "reboot", &cli.RequestOptions{Kind: model.KindReboot})
	cmd.Short = "Drain a node, then reboot it"
	cmd.Long = "Drain a node, reboot it, and put it back to work after the boot. Several nodes take turns." + requestHelp + `

If a reboot is what may bring Kubernetes back, use --without-api on the node. The drain is skipped
only if a read still fails after 10 s. Any failed read counts, also for want of a kubeconfig, so
run zedkube doctor first. Windows and the reboot limit still apply. The flag serves only its own
operation: if another request outranks that, run zedkube cancel first. A cordon or a turn that an
earlier operation has left stays until the API is back, and the history has its entry only then.`
	cmd.Example = `  zedkube reboot --reason "new kernel"
  zedkube reboot --all --context site7 --yes
  zedkube reboot --stop-vms --yes
  zedkube reboot --without-api    # Kubernetes is down, and a reboot may bring it back`
	return cmd
}

func newShutdown(app *cli.App) *cobra.Command {
	options := &cli.RequestOptions{Kind: model.KindShutdown}
	cmd := newRequest(app, "shutdown", options)
	cmd.Short = "Drain a node, then power it off"
	cmd.Long = `Drain a node and power it off. It goes back to work at power-on.

--deadline is for a battery. It sets aside windows, holds, hooks, turns and budgets, stops
the VMs and pods, and powers off in time whatever is left. On a node, it asks no question,
and needs neither the API nor a working agent.` + requestHelp
	cmd.Example = `  zedkube shutdown --skip-window --reason "replacing a fan"
  zedkube shutdown --deadline 4m
  zedkube shutdown --all --deadline 4m --yes --no-wait`
	cmd.Flags().Func("deadline", "power off within this `DURATION`, such as 90s or 5m, whatever is left", func(text string) error {
		deadline, err := time.ParseDuration(text)
		if err != nil || deadline < time.Second {
			return errors.New("use a duration of at least a second, such as 90s or 5m")
		}
		options.Deadline = deadline
		return nil
	})
	return cmd
}

func newDrain(app *cli.App) *cobra.Command {
	cmd := newRequest(app, "drain", &cli.RequestOptions{Kind: model.KindDrain})
	cmd.Short = "Drain a node, and keep it so until a boot or cancel"
	cmd.Long = `Drain a node. It stays drained until it boots, or until zedkube cancel. Another source
can still reboot it meanwhile. For a repair, use zedkube maintenance start.` + requestHelp
	cmd.Example = "  zedkube drain && ./flash-firmware && zedkube cancel"
	hideWithoutAPI(cmd)
	return cmd
}

func newUpdate(app *cli.App) *cobra.Command {
	options := &cli.RequestOptions{Kind: model.KindUpdate}
	cmd := newRequest(app, "update", options)
	cmd.Short = "Update a node's operating system, under a drain"
	cmd.Long = `Stage a version while the node works, drain the node, activate the version and reboot.
The version is then on trial: it is confirmed if the node is healthy, and else rolled back.
A version that fails on one node is started on no other, until zedkube retry.` + requestHelp
	cmd.Example = `  zedkube update --to 2.1 --node n3
  zedkube update --to 2.1 --image https://images.example.com/os-2.1.raucb --sha256 "$SUM" --all
  zedkube update --to 2.1 --all --context site7 --yes
  zedkube update --to 2.1 --all --all-contexts --parallel 5 --yes`
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || options.Version != "" {
			return noArgs(otherNodeHint)(cmd, args)
		}
		return noArgs("for a version, use --to "+args[0]+"; for a node, use --node")(cmd, args)
	}
	cmd.Flags().StringVar(&options.Version, "to", "", "the `VERSION`, as actions.osVersion prints it")
	cmd.Flags().StringVar(&options.ImageURL, "image", "", "the `URL` of a file that each node downloads, and hands to actions.stageUpdate; it may hold no password or token")
	cmd.Flags().StringVar(&options.ImageSHA256, "sha256", "", "the image's SHA-256 `SUM`")
	hideWithoutAPI(cmd)
	return cmd
}

func newMaintenance(app *cli.App) *cobra.Command {
	start := newRequest(app, "start", &cli.RequestOptions{Kind: model.KindMaintenance})
	start.Short = "Drain a node, and keep it out through any number of boots"
	start.Long = `Drain a node for a repair. It stays cordoned and keeps its turn, through any number of
boots, until zedkube maintenance end. Other nodes wait meanwhile.` + requestHelp
	start.Example = `  zedkube maintenance start --node n3 --reason "disk swap"`
	hideWithoutAPI(start)

	end := newCommand(app, model.KindGiveBack, &cobra.Command{
		Use:     "end",
		Short:   "Put a node back to work",
		Long:    "End a node's maintenance, and wait until it is back at work.",
		Example: "  zedkube maintenance end --node n3",
	})

	cmd := &cobra.Command{
		Use:     "maintenance",
		Short:   "Take a node out for a repair, and give it back",
		Example: start.Example + "\n" + end.Example,
		Args:    noArgs("say start or end"),
		// Flags such as --node belong to start and end, so what is missing is one of those.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(*cobra.Command, []string) error {
			return cli.UsageError("maintenance needs a command: say start or end")
		},
	}
	cmd.AddCommand(start, end)
	return cmd
}

func newRetire(app *cli.App) *cobra.Command {
	cmd := newRequest(app, "retire", &cli.RequestOptions{Kind: model.KindRetirement})
	cmd.Short = "Move every VM and replica off a node, for good"
	cmd.Long = `Show what will be left of each quorum, ask, and then move every VM, pod and replica off a
node. It stays cordoned afterwards, and the command prints the steps that remove it.
If data or a pod would be lost with the node, it names them and exits with 1.` + requestHelp
	cmd.Example = `  zedkube retire --node n4 --reason "end of lease"`
	hideWithoutAPI(cmd)
	return cmd
}

// newRequest returns the command that asks for an operation, without its help.
func newRequest(app *cli.App, name string, options *cli.RequestOptions) *cobra.Command {
	cmd := &cobra.Command{
		Use:  name,
		Args: noArgs(otherNodeHint),
		RunE: onEachSite(app, (*cli.App).Request, options),
	}
	cmd.Flags().StringVar(&options.Detail, "reason", "", "why, as `TEXT` for the status and the history")
	addOverrides(cmd, &options.Overrides)
	addRequestFlags(cmd, app, &options.CommandOptions)
	return cmd
}

// newCommand completes a command that acts on other requests. Only retry has a question.
func newCommand(app *cli.App, kind model.Kind, cmd *cobra.Command) *cobra.Command {
	var options cli.CommandOptions
	cmd.Args = noArgs(otherNodeHint)
	cmd.RunE = onEachSite(app, func(one *cli.App, ctx context.Context, options cli.CommandOptions) error {
		return one.Command(ctx, kind, options)
	}, &options)
	addRequestFlags(cmd, app, &options)
	cmd.Flag("yes").Hidden = kind != model.KindRetry
	return cmd
}

func addRequestFlags(cmd *cobra.Command, app *cli.App, options *cli.CommandOptions) {
	cmd.Flags().BoolVar(&options.NoWait, "no-wait", false, "return once the agent has accepted")
	cmd.Flags().BoolVarP(&options.Yes, "yes", "y", false, "answer every question with yes")
	addAfar(cmd, app, &options.Target)
	addOutput(cmd, app)
}

func newPause(app *cli.App) *cobra.Command {
	var options cli.PauseOptions
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Pause the site's operations, until resume or a given time",
		Long: `Pause the whole site, or with --node or --selector only those nodes. No drain starts, and
one that is under way backs out, and starts again afterwards. A node that is already drained
goes on, and so does a shutdown with a deadline. With --until the pause ends by itself. It never
shortens an earlier pause, which also keeps its reason.

The pause is the annotation zedkube.io/site-hold on every Node, or zedkube.io/hold on the chosen ones.`,
		Example: `  zedkube pause --context site7 --reason "stocktaking"
  zedkube pause --until 2027-12-27
  zedkube pause --node n2 --until 36h`,
		Args: noArgs("for one node, use --node"),
		RunE: onEachSite(app, (*cli.App).Pause, &options),
	}
	cmd.Flags().StringVar(&options.Reason, "reason", "", "why, as `TEXT` for the status")
	cmd.Flags().Func("until", "end at `TIME`: the start of a date in this host's zone, an RFC 3339 time, or a duration", func(text string) error {
		if text == "" { // a script's unset variable must not pause a site for good
			return errors.New("it is empty")
		}
		options.Until = text
		return nil
	})
	addSiteOrNodes(cmd, app, &options.Target)
	return cmd
}

func newResume(app *cli.App) *cobra.Command {
	var options cli.PauseOptions
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Lift a pause",
		Long: `Lift the site's pause, after saying what will go on. With --node or --selector, lift those
nodes' own pauses. The halts that failures have set stay, and are named: zedkube retry lifts them.
A NodeOperation that is suspended stays so.`,
		Example: `  zedkube resume --context site7
  zedkube resume --node n2`,
		Args: noArgs("for one node, use --node"),
		RunE: onEachSite(app, (*cli.App).Resume, &options),
	}
	addSiteOrNodes(cmd, app, &options.Target)
	return cmd
}

func newRetry(app *cli.App) *cobra.Command {
	return newCommand(app, model.KindRetry, &cobra.Command{
		Use:   "retry",
		Short: "Try again what has failed or stalled, and lift the halts",
		Long: `Try a node's failed request again, under the same NodeOperation if it had one, and end
the wait after a stall. The nodes that its failure has halted follow it. The command says
what it will try and release, and asks.

If the request was carried out, and something has not come back since, the node is not
disturbed again: it stops waiting for that, and the other nodes go on without it.

On a node, it follows the drain, and exits with 0 once that is over. With --node, --selector
or --all it follows to the end, and exits with 0 if every node has succeeded. It exits with 1
if something fails again, or cannot be tried. Ctrl-C stops following and leaves the retry standing.`,
		Example: `  zedkube retry
  zedkube retry --all --context site7
  zedkube retry --node n2 --yes --no-wait`,
	})
}

func newCRD(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "crd",
		Short:   "Print the CRDs of NodeOperation and UpdatePlan",
		Long:    "Print every CustomResourceDefinition. The commands install that of NodeOperation\nthemselves if they may, but never that of UpdatePlan.",
		Example: "  " + order.ApplyCommand,
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return app.PrintCRD() },
	}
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
			return app.Request(cmd.Context(), cli.RequestOptions{Kind: model.KindRollout, CommandOptions: cli.CommandOptions{NoWait: true}})
		},
	}
	addOutput(cmd, app)
	return cmd
}

func newCancel(app *cli.App) *cobra.Command {
	return newCommand(app, model.KindCancel, &cobra.Command{
		Use:   "cancel",
		Short: "Withdraw every request, and put a node back to work",
		Long: `Withdraw every request, whoever made it, and clear a failure. The agent deletes its
migrations, starts what it has stopped, lifts its cordon and releases the turn.
An update that is being staged or is to be activated is given up, until another version
or a retry is ordered. A pubsub requester is told that its drain has failed.
A node in maintenance stays so, as does the cordon of an administrator or of a retirement.

The command follows the node back to work, which includes rebuilding its replicas. It exits with 0
if there is nothing to cancel. It exits with 1 once the action has started, if an activation
cannot be undone, or if the agent cannot record the cancel.

From afar, it sets each Node's annotation zedkube.io/request, first on the nodes that wait, so that
none takes a turn that another frees. It exits with 1, also with --no-wait, if an agent does not
answer within 30 s. That agent carries the cancel out when it next runs.`,
		Example: `  zedkube cancel
  zedkube cancel --all --context site7`,
	})
}

func newRelease(app *cli.App) *cobra.Command {
	var options cli.ReleaseOptions
	cmd := &cobra.Command{
		Use:   "release NODE",
		Short: "Free a dead node's turn, or accept a quorum without it",
		Long: `Free a node's turn, after showing what that risks. Time alone never frees a turn.
Use it when the node or its agent will not come back soon. If the agent is alive,
it asks for the turn again: run zedkube cancel there instead.

Another node may then go while this one is down, or before its replicas are rebuilt. A node
that is not Ready, or that zedkube has cordoned, still counts as away. If the Lease changes
while the command asks, it releases nothing and exits with 1.

If the node's deletion, or the loss of its label, has left a quorum group with fewer than three
members, this also accepts the smaller group, whose members may then go without a majority.`,
		Example: `  zedkube release n2
  zedkube release n2 --uncordon --yes --kubeconfig site7.yaml`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return app.Release(cmd.Context(), args[0], options) },
	}
	cmd.Flags().BoolVarP(&options.Yes, "yes", "y", false, "release without being asked")
	cmd.Flags().BoolVar(&options.Uncordon, "uncordon", false, "also lift zedkube's cordon, and give the pods that it was replacing back to their ReplicaSets")
	addKubeconfig(cmd, app)
	addContext(cmd, app)
	addOutput(cmd, app)
	return cmd
}
