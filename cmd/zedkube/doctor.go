package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli/doctor"
	"github.com/zedkube/zedkube/internal/cli/render"
)

func newDoctor(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and the settings that would stall a drain",
		Long: `Check the configuration, the host, the agent, access to the API, and the versions and
settings of KubeVirt and Longhorn. Each problem comes with its fix. Run it as the agent's
user. It changes nothing, runs no action or hook, and exits with 1 if a check fails.`,
		Example: `  sudo zedkube doctor
  sudo zedkube doctor --output json | jq '.checks[] | select(.result != "ok")'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), apiTimeout)
			defer cancel()
			report := doctor.Examine(ctx, o.configFile, o.kubeconfig)
			if err := show(cmd, o, report, render.Doctor); err != nil || report.OK {
				return err
			}
			return exitError
		},
	}
	o.addKubeconfig(cmd)
	o.addOutput(cmd)
	return cmd
}
