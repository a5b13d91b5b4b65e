package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli"
)

func newCheckConfig(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "check-config FILE...",
		Short: "Check configuration files before they reach a node",
		Long: `Check each file as the agent would, and name the first mistake in it. A FILE of - is
standard input. It needs no node, no cluster and no root, so it does not look for the
files and programs that the keys name; zedkube doctor does that on the node.
It exits with 0 if every file is valid, and with 1 if one has a mistake or cannot be read.`,
		Example: `  zedkube check-config zedkube.yaml
  zedkube check-config sites/*/zedkube.yaml
  yq .config values.yaml | zedkube check-config -`,
		Args: func(_ *cobra.Command, files []string) error {
			switch {
			case app.ConfigFile != "":
				return errors.New("check-config takes its files as arguments, without --config")
			case len(files) == 0:
				return errors.New("say which file to check")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, files []string) error { return app.CheckConfig(files) },
	}
}
