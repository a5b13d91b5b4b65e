package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/host/history"
	"github.com/zedkube/zedkube/internal/model"
)

func newHistory(o *options) *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:   "history",
		Short: "List this node's past operations",
		Long:  "List the operations that have ended on this node, the newest first: who asked, with\nwhich overrides, where the time went, and the outcome. It needs no running agent.",
		Example: `  zedkube history --limit 3
  zedkube history --limit 0 --output json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := o.load()
			if err != nil {
				return err
			}
			past, err := history.Read(cfg.StateDir)
			if err != nil {
				return err
			}
			if slices.Reverse(past); limit > 0 {
				past = past[:min(uint(len(past)), limit)]
			}
			return show(cmd, o, append([]model.Summary{}, past...), render.History)
		},
	}
	cmd.Flags().UintVarP(&limit, "limit", "n", 10, "show at most `N` operations; 0 shows all")
	o.addOutput(cmd)
	return cmd
}
