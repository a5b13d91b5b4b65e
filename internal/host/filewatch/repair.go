package filewatch

import (
	"context"
	"math"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Repairer puts back files and sockets that someone has deleted, or that could not be made.
type Repairer struct {
	repair func() error
	due    chan struct{}
}

// NewRepairer takes a function that makes the files right, and does nothing if they are.
func NewRepairer(repair func() error) *Repairer {
	return &Repairer{repair: repair, due: make(chan struct{}, 1)}
}

// Trigger asks for a repair. It never blocks.
func (r *Repairer) Trigger() {
	select {
	case r.due <- struct{}{}:
	default:
	}
}

// Run repairs at the start, on Trigger, and whenever one of the absolute paths may
// have changed. It repeats a failed repair until it works, since no event tells
// that a disk has room again. It returns nil when ctx ends.
func (r *Repairer) Run(ctx context.Context, paths ...string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return Watch(ctx, paths, r.Trigger) })
	for {
		select {
		case <-ctx.Done():
			return group.Wait()
		case <-r.due:
			r.repairUntilDone(ctx)
		}
	}
}

func (r *Repairer) repairUntilDone(ctx context.Context) {
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Cap: time.Second, Steps: math.MaxInt}
	// The only error is the end of ctx, which Run sees too.
	_ = backoff.DelayFunc().Until(ctx, true, true, func(context.Context) (done bool, _ error) {
		return r.repair() == nil, nil
	})
}
