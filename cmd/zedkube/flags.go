package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli"
	"github.com/zedkube/zedkube/internal/model"
)

func addKubeconfig(cmd *cobra.Command, app *cli.App) {
	cmd.Flags().StringVar(&app.Kubeconfig, "kubeconfig", "", "the kubeconfig `FILE`, instead of the configured one")
}

func addOutput(cmd *cobra.Command, app *cli.App) {
	cmd.Flags().FuncP("output", "o", "the `FORMAT`: text (the default) or json", func(format string) error {
		if format != "text" && format != "json" {
			return errors.New("use text or json")
		}
		app.JSON = format == "json"
		return nil
	})
	addCompletions(cmd, "output", "text", "json")
}

func addOverrides(cmd *cobra.Command, overrides *model.Overrides) {
	for _, override := range cli.OverrideFlags(overrides) {
		cmd.Flags().BoolVar(override.Value, override.Name, false, override.Usage)
	}
}

// hideWithoutAPI takes the flag out of the help of a command that refuses it. The
// flag still parses, so that the refusal can say why.
func hideWithoutAPI(cmd *cobra.Command) { cmd.Flag(cli.WithoutAPIFlag).Hidden = true }

func addCompletions(cmd *cobra.Command, flag string, values ...string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// noArgs refuses arguments, which people give to name a node, and says what to do instead.
func noArgs(hint string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%s takes no argument such as %q: %s", cmd.Name(), args[0], hint)
		}
		return nil
	}
}
