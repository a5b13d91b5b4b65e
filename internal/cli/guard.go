package cli

import (
	"context"
	"errors"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/guard"
)

// LiftGuard removes what a dead agent's reboot guard has left behind.
func (a *App) LiftGuard(ctx context.Context) error {
	cfg, configErr := a.loadConfig()
	if configErr != nil && a.ConfigFile != "" {
		return configErr
	}
	if configErr != nil { // a typo in the node's configuration must not leave it unable to reboot
		cfg = config.Default()
	}
	return errors.Join(configErr, guard.Remove(ctx, cfg.Guard))
}
