// Package cli carries out the operator's commands. Their flags and help are in cmd/zedkube.
package cli

import (
	"cmp"
	"errors"
	"io"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/config"
)

// apiTimeout bounds a command's reads from the API server.
const apiTimeout = remote.RequestTimeout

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
	// BuildVersion is this binary's.
	BuildVersion string

	ConfigFile string // empty for the default
	Kubeconfig string // empty for the configured one
	// Contexts are those of the kubeconfig that --context names. Only status and plan take several.
	Contexts []string
	JSON     bool
}

func (a *App) loadConfig() (config.Config, error) {
	cfg, err := config.Load(a.ConfigFile)
	cfg.Kubeconfig = cmp.Or(a.Kubeconfig, cfg.Kubeconfig)
	return cfg, err
}

// context is the one that --context names, or empty for the kubeconfig's current one.
func (a *App) context() string {
	if len(a.Contexts) == 0 {
		return ""
	}
	return a.Contexts[0]
}

// connection sends no request. An empty context stands for the kubeconfig's current one.
func (a *App) connection(context string) (config.Config, *kube.Connection, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return cfg, nil, err
	}
	connection, err := kube.NewContextConnection(cfg.Kubeconfig, context)
	return cfg, connection, err
}
