package main

import (
	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func newRollout(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Restart this node's outdated driver pods, under a drain",
		Long: `Start the configured rollouts that wait to be asked (automatic: false).
It returns once the agent has accepted. If no pod is outdated, nothing happens.`,
		Example: "  zedkube rollout && zedkube status --watch",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := o.load()
			if err != nil {
				return err
			}
			if err := send(cmd.Context(), cfg.RunDir, model.Command{Request: model.Request{Operation: ds.Rollout}}); err != nil {
				return err
			}
			return accepted(cmd, o, cfg.RunDir, "The rollout is accepted. zedkube status shows it; zedkube cancel backs out.")
		},
	}
	o.addOutput(cmd)
	return cmd
}
