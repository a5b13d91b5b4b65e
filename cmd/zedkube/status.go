package main

import (
	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/control"
	"github.com/zedkube/zedkube/internal/render"
)

func newStatus(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is happening, and what it waits for",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := o.load()
			if err != nil {
				return err
			}
			status, err := control.Status(cmd.Context(), cfg.RunDir)
			if err != nil {
				return err
			}
			return show(cmd, o, status, render.Status)
		},
	}
	o.addOutput(cmd)
	return cmd
}
