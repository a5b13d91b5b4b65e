package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/report/plain"
	"github.com/zedkube/zedkube/internal/source/control"
)

// agentFolders finds the agent on this host. A mistake elsewhere in the configuration
// is only a warning, since the agent runs on, and an operator must be able to reach it.
func (a *App) agentFolders() (config.Folders, error) {
	cfg, mistake := config.Load(a.ConfigFile)
	if mistake == nil {
		return config.Folders{RunDir: cfg.RunDir, StateDir: cfg.StateDir}, nil
	}
	folders, err := config.SalvageFolders(a.ConfigFile)
	if err != nil {
		return config.Folders{}, mistake
	}
	a.warn(mistake)
	return folders, nil
}

// runningConfig returns what the agent on this host runs. If no agent answers, or its
// configuration cannot be read, it returns what the file says, and running is false.
func (a *App) runningConfig(ctx context.Context) (cfg config.Config, running bool, err error) {
	written, mistake := a.loadConfig()
	runDir := written.RunDir
	if mistake != nil {
		folders, err := config.SalvageFolders(a.ConfigFile)
		if err != nil {
			return written, false, mistake
		}
		runDir = folders.RunDir
	}
	cfg, err = config.LoadRunning(runDir)
	if err == nil {
		_, err = control.Status(ctx, runDir)
	}
	if err != nil {
		return written, false, mistake
	}
	if mistake != nil {
		a.warn(mistake)
	} else {
		// An agent in a pod may see these at other paths.
		cfg.Kubeconfig = written.Kubeconfig
		cfg.StateDir = written.StateDir
		cfg.BootIDFile = written.BootIDFile
	}
	cfg.RunDir = runDir
	cfg.Kubeconfig = cmp.Or(a.Kubeconfig, cfg.Kubeconfig)
	return cfg, true, nil
}

func (a *App) warn(err error) {
	_, _ = fmt.Fprintln(a.ErrOut, "zedkube: warning:", plain.Line(err.Error()))
}
