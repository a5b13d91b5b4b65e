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
	report := doctor.Examine(ctx, a.ConfigFile, a.Kubeconfig)
	if err := printResult(a, report, render.Doctor); err != nil {
		return err
	}
	if !report.OK {
		return ErrChecksFailed
	}
	return nil
}
