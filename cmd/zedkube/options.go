package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/config"
)

// apiTimeout bounds a command's reads from the API server.
const apiTimeout = 20 * time.Second

// options are the flags that several commands share.
type options struct {
	configFile string
	kubeconfig string
	json       bool
}

func (o *options) addConfig(root *cobra.Command) {
	root.PersistentFlags().StringVar(&o.configFile, "config", "", "the configuration `FILE` (default "+config.DefaultPath+", if it exists)")
}

func (o *options) addKubeconfig(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.kubeconfig, "kubeconfig", "", "the kubeconfig `FILE`, instead of the configured one")
}

func (o *options) addOutput(cmd *cobra.Command) {
	cmd.Flags().FuncP("output", "o", "the `FORMAT`: text (the default) or json", func(format string) error {
		if format != "text" && format != "json" {
			return errors.New("use text or json")
		}
		o.json = format == "json"
		return nil
	})
	complete(cmd, "output", "text", "json")
}

func complete(cmd *cobra.Command, flag string, values ...string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func (o *options) load() (config.Config, error) {
	cfg, err := config.Load(o.configFile)
	cfg.Kubeconfig = cmp.Or(o.kubeconfig, cfg.Kubeconfig)
	return cfg, err
}

func (o *options) connect() (config.Config, *cluster.Client, error) {
	cfg, err := o.load()
	if err != nil {
		return cfg, nil, err
	}
	view, err := cluster.New(cfg)
	return cfg, view, err
}

// show prints a command's result, as JSON or as the text that draw makes of it.
func show[T any](cmd *cobra.Command, o *options, result T, draw func(render.Screen, T) string) error {
	out := cmd.OutOrStdout()
	if o.json {
		data, err := json.MarshalIndent(result, "", "  ")
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(out, render.SafeJSON(data))
		return err
	}
	_, err := fmt.Fprint(out, draw(render.Detect(out), result))
	return err
}

// say tells the operator how a command has gone. It keeps out of the way of JSON.
func (o *options) say(cmd *cobra.Command, text string) {
	out := cmd.OutOrStdout()
	if o.json {
		out = cmd.ErrOrStderr()
	}
	_, _ = fmt.Fprint(out, render.Text(render.Detect(out), text))
}
