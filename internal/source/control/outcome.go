package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// RequestError says why the command line's request no longer stands, or is nil if it does.
func RequestError(asked model.Request, status ds.DrainStatus) error {
	asked.Source = Source
	for _, request := range status.Requests {
		if request.Source != asked.StoredSource() {
			continue
		}
		if request.Operation != asked.Operation {
			return fmt.Errorf("the %s has been replaced by a %s (%s)", asked.Name(), request.Operation, request.Detail)
		}
		return nil
	}
	switch {
	case status.Failure == nil || status.Failure.Reason == ds.ReasonCancelled:
		return fmt.Errorf("the %s has been cancelled", asked.Name())
	case status.Failure.Reason == ds.ReasonUpdateFailed && asked.Operation == ds.Update:
		return errors.New(status.Failure.Message) // it says itself that the update has failed
	}
	return fmt.Errorf("the %s has failed: %s", asked.Name(), status.Failure.Message)
}

// ImmediateActionError catches a reboot or shutdown action that fails at once, as a refused one does.
func ImmediateActionError(ctx context.Context, runDir string) (failure error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// A lost connection is no error here: an action that works ends the agent.
	_ = Follow(ctx, runDir, func(s ds.DrainStatus) bool {
		if s.Failure != nil && s.Failure.Reason == ds.ReasonActionFailed {
			failure = errors.New(s.Failure.Message)
		}
		return failure == nil
	})
	return failure
}
