package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/guard"
)

func newGuard(o *options) *cobra.Command {
	cmd := &cobra.Command{Use: "guard", Short: "Look after the reboot guard", Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("guard needs a command: lift") }}
	cmd.AddCommand(&cobra.Command{
		Use:     "lift",
		Short:   "Remove what a dead agent's reboot guard has left behind",
		Example: "  sudo zedkube guard lift",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := o.load()
			if err != nil && o.configFile != "" {
				return err
			}
			if err != nil { // a typo in the node's configuration must not leave it unable to reboot
				cfg = config.Default()
			}
			return errors.Join(err, guard.Remove(cmd.Context(), cfg.Guard))
		},
	})
	return cmd
}
