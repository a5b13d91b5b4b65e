package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/zedkube/zedkube/internal/config/choice"
	"github.com/zedkube/zedkube/internal/host/guard"
)

// LiftGuard removes what a dead agent's reboot guard has left behind.
func (a *App) LiftGuard(ctx context.Context) error {
	chosen := choice.Make(a.ConfigFile) // a typo must not leave the node unable to reboot
	if a.ConfigFile != "" && slices.Contains(chosen.Doubts, "guard") {
		return chosen.Mistake
	}
	return errors.Join(chosen.Mistake, guard.Remove(ctx, chosen.Config.Guard))
}
