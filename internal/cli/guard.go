package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/guard"
)

// LiftGuard removes what a dead agent's reboot guard has left behind.
func (a *App) LiftGuard(ctx context.Context) error {
	file, cfg, mistake := config.Open(a.ConfigFile)
	if mistake != nil { // a typo must not leave the node unable to reboot
		fallback := file.Fallback()
		if a.ConfigFile != "" && slices.Contains(fallback.Doubts, "guard") {
			return mistake
		}
		cfg = fallback.Config
	}
	return errors.Join(mistake, guard.Remove(ctx, cfg.Guard))
}
