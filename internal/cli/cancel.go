package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// CancelOptions are the flags of cancel.
type CancelOptions struct{ NoWait bool }

// Cancel withdraws every request, and follows the back-out.
func (a *App) Cancel(ctx context.Context, options CancelOptions) error {
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	before, _ := control.Status(ctx, cfg.RunDir) // send reports a missing agent
	if err := send(ctx, cfg.RunDir, model.Command{Cancel: true}); err != nil {
		return err
	}
	for _, r := range before.Requests {
		if r.Source != control.Source {
			a.printMessage(fmt.Sprintf("This also withdraws the %s that %s has asked for, until it asks again.", r.Operation, r.Source))
		}
	}
	if options.NoWait {
		return a.printAccepted(ctx, cfg.RunDir, "Cancelled. zedkube status shows the back-out.")
	}
	status, err := a.follow(ctx, cfg.RunDir, isBackedOut)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("stopped following, but the back-out goes on: zedkube status shows it")
	case err != nil:
		return err
	case len(status.Requests) > 0:
		a.printMessage("Cancelled, but " + status.Requests[0].Source + " has asked since.")
	default:
		a.printMessage("No request is left, and the node is at work.")
	}
	return nil
}

func isBackedOut(s ds.DrainStatus) bool {
	// A pubsub requester is told Failed while the cordon and the turn are still being removed.
	if s.Phase == ds.Failed {
		return !s.Cordoned && !s.HasTurn
	}
	return s.Phase != ds.BackingOut && s.Phase != ds.Recovering
}
