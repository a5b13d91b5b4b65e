package main

import (
	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/pkg/zedkube"
)

func newRun(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the agent",
		Long: `Run the agent until SIGTERM or SIGINT. It logs to standard error.
An operation that is under way carries on when the agent starts again.`,
		Example: "  zedkube run --config /etc/zedkube/zedkube.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return zedkube.Run(cmd.Context(), zedkube.Options{ConfigFile: o.configFile, Log: cmd.ErrOrStderr(), Version: release()})
		},
	}
}
