package cli

import (
	"context"

	"github.com/zedkube/zedkube/internal/cli/doctor"
	"github.com/zedkube/zedkube/internal/cli/render"
)

// Doctor checks the installation, and returns ErrChecksFailed after a report with a failure.
func (a *App) Doctor(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	options := doctor.Options{ConfigFile: a.ConfigFile, Kubeconfig: a.Kubeconfig}
	// A mistake in the file is one of the report's findings.
	if cfg, running, _ := a.runningConfig(ctx); running {
		options.Running = &cfg
	}
	report := doctor.Examine(ctx, options)
	if err := printResult(a, report, render.Doctor); err != nil {
		return err
	}
	if !report.OK {
		return ErrChecksFailed
	}
	return nil
}
