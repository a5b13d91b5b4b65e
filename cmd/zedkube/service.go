package main

// The commands that the service manager runs.

import (
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli"
	"github.com/zedkube/zedkube/pkg/zedkube"
)

func newRun(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the agent",
		Long: `Run the agent until SIGTERM or SIGINT. It logs to standard error.
An operation that is under way carries on when the agent starts again.`,
		Example: "  zedkube run --config /etc/zedkube/zedkube.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			preferSmallHeap()
			return zedkube.Run(cmd.Context(), zedkube.Options{ConfigFile: app.ConfigFile, Log: app.ErrOut, Version: buildVersion()})
		},
	}
}

// preferSmallHeap collects garbage twice as often as Go's default, unless GOGC says otherwise.
// The agent's live heap is small, so that costs little, and the lists at the start of a drain leave a lower peak.
func preferSmallHeap() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}

func newGuard(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:    "guard",
		Short:  "Look after the reboot guard",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return cli.UsageError("guard needs a command: lift") },
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "lift",
		Short:   "Remove what a dead agent's reboot guard has left behind",
		Example: "  sudo zedkube guard lift",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return app.LiftGuard(cmd.Context()) },
	})
	return cmd
}
