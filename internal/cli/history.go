package cli

import (
	"slices"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/host/history"
	"github.com/zedkube/zedkube/internal/model"
)

// History prints this node's past operations, the newest first. A limit of 0 prints all.
func (a *App) History(limit uint) error {
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	past, err := history.Read(cfg.StateDir)
	if err != nil {
		return err
	}
	slices.Reverse(past)
	if limit > 0 && uint(len(past)) > limit {
		past = past[:limit]
	}
	if past == nil {
		past = []model.Summary{} // JSON has [], and not null
	}
	return printResult(a, past, render.History)
}
