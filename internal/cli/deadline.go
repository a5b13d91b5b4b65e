package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/cli/battery"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/config/choice"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/zedkube"
)

// shutDownInTime is shutdown --deadline on this host. It asks no question, and needs no API.
func (a *App) shutDownInTime(ctx context.Context, folders config.Folders, request model.Request, noWait bool) error {
	chosen := choice.Make(a.ConfigFile)
	cfg := chosen.Config
	cfg.RunDir, cfg.StateDir = folders.RunDir, folders.StateDir
	published, _ := readPublished(cfg.RunDir)
	shutdown := battery.Shutdown{
		Config:        cfg,
		Node:          cmp.Or(published.Node, cfg.Node),
		Request:       request,
		NoWait:        noWait,
		ActionInDoubt: slices.Contains(chosen.Doubts, "actions"),
		Say:           a.printMessage,
		Follow: func(ctx context.Context, done func(ds.DrainStatus) bool) (ds.DrainStatus, error) {
			return a.follow(ctx, cfg.RunDir, drainEstimator{}, done)
		},
		RunAgent: func(ctx context.Context) {
			options := zedkube.Options{ConfigFile: a.ConfigFile, Log: a.ErrOut, Version: a.BuildVersion}
			if err := zedkube.Run(ctx, options); err != nil {
				a.warn(fmt.Errorf("the agent has ended: %w", err))
			}
		},
	}
	leftToAgent, err := shutdown.Run(ctx)
	if leftToAgent {
		return a.printAccepted(ctx, cfg.RunDir, "The shutdown is accepted. zedkube status shows it; zedkube cancel backs out.")
	}
	return err
}
