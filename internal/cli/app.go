// Package cli carries out the operator's commands. Their flags and help are in cmd/zedkube.
package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/config"
)

// apiTimeout bounds a command's reads from the API server.
const apiTimeout = 20 * time.Second

// These end a command that has already printed its result.
var (
	// ErrBlocked means that a previewed operation could not start now.
	ErrBlocked = errors.New("the operation could not start now")
	// ErrChecksFailed means that doctor has found a fault.
	ErrChecksFailed = errors.New("a check has failed")
)

// UsageError is a mistake in the command line.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// App holds the standard streams, and the flags that several commands share.
// Each exported method is one command.
type App struct {
	In          io.Reader
	Out, ErrOut io.Writer

	ConfigFile string // empty for the default
	Kubeconfig string // empty for the configured one
	JSON       bool
}

func (a *App) loadConfig() (config.Config, error) {
	cfg, err := config.Load(a.ConfigFile)
	cfg.Kubeconfig = cmp.Or(a.Kubeconfig, cfg.Kubeconfig)
	return cfg, err
}

func (a *App) connect() (config.Config, *cluster.Client, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return cfg, nil, err
	}
	client, err := cluster.New(cfg)
	return cfg, client, err
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
