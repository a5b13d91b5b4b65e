package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// CancelOptions are the flags of cancel and of maintenance end.
type CancelOptions struct {
	Target Target
	NoWait bool
}

// Cancel withdraws every request, and follows the back-out.
func (a *App) Cancel(ctx context.Context, options CancelOptions) error {
	if err := a.checkTarget(options.Target); err != nil {
		return err
	}
	if !options.Target.IsThisHost() {
		return a.cancelRemotely(ctx, options)
	}
	folders, err := a.agentFolders()
	if err != nil {
		return err
	}
	before, _ := control.Status(ctx, folders.RunDir) // send reports a missing agent
	if err := send(ctx, folders.RunDir, model.Command{Cancel: true}); err != nil {
		return err
	}
	for _, r := range before.Requests {
		if family, _, _ := strings.Cut(r.Source, "/"); family != control.Source && r.Purpose == "" {
			a.printMessage(fmt.Sprintf("This also withdraws the %s that %s has asked for, until it asks again.", r.Operation, r.Source))
		}
	}
	if options.NoWait {
		return a.printAccepted(ctx, folders.RunDir, "Cancelled. zedkube status shows the back-out.")
	}
	status, err := a.follow(ctx, folders.RunDir, drainEstimator{}, isBackedOut)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("stopped following, but the back-out goes on: zedkube status shows it")
	case err != nil:
		return err
	case model.WithPurpose(status.Requests).Purpose != "":
		a.printMessage(fmt.Sprintf("%s stays out for its %s, until zedkube maintenance end.", status.Node, model.WithPurpose(status.Requests).Purpose))
	case status.Phase == ds.OnTrial:
		a.printMessage("A cancel does not end the trial of an update, so the node may still roll back and reboot. zedkube status shows how it ends.")
	case status.Phase == ds.RollingBack:
		a.printMessage("The update is being rolled back, and the node reboots for that.")
	case len(status.Requests) > 0:
		a.printMessage("Cancelled, but " + status.Requests[0].Source + " has asked since.")
	case before.Phase == ds.Idle && len(before.Requests) == 0 && before.Failure == nil:
		a.printMessage("No request is left: there was none, so nothing has changed.")
	default:
		a.printMessage("No request is left, and zedkube no longer keeps the node from work.")
	}
	return nil
}

// GiveBack ends a maintenance, and follows the node back to work.
func (a *App) GiveBack(ctx context.Context, options CancelOptions) error {
	if err := a.checkTarget(options.Target); err != nil {
		return err
	}
	if !options.Target.IsThisHost() {
		return a.giveBackRemotely(ctx, options)
	}
	folders, err := a.agentFolders()
	if err != nil {
		return err
	}
	before, statusErr := control.Status(ctx, folders.RunDir) // send reports a missing agent
	if err := send(ctx, folders.RunDir, model.Command{GiveBack: true}); err != nil {
		return err
	}
	if statusErr == nil && model.WithPurpose(before.Requests).Purpose == "" && isBackedOut(before) {
		return a.printAccepted(ctx, folders.RunDir, before.Node+" is not in maintenance, so nothing has changed.")
	}
	if options.NoWait {
		return a.printAccepted(ctx, folders.RunDir, "The maintenance has ended. zedkube status shows the node going back to work.")
	}
	status, err := a.follow(ctx, folders.RunDir, drainEstimator{}, isBackedOut)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("stopped following, but the node goes back to work: zedkube status shows it")
	case err != nil:
		return err
	case len(status.Requests) > 0:
		a.printMessage(fmt.Sprintf("The maintenance has ended, but %s has asked for a %s.", status.Requests[0].Source, status.Requests[0].Operation))
	default:
		a.printMessage("The maintenance has ended, and zedkube no longer keeps " + status.Node + " from work.")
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
