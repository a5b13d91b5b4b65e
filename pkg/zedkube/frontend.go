package zedkube

import (
	"context"
	"sync/atomic"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/publish"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// backend is the agent, or its standby.
type backend interface {
	Submit(ctx context.Context, command model.Command) error
	Ping(ctx context.Context) error
}

// frontend is what the control socket, FleetLock, the probes and the watchdog
// talk to. They run whether or not the agent could start.
type frontend struct {
	publisher *publish.Publisher
	backend   atomic.Pointer[backend]
}

// get returns nil before the first set.
func (f *frontend) get() backend {
	if b := f.backend.Load(); b != nil {
		return *b
	}
	return nil
}

func (f *frontend) set(b backend) { f.backend.Store(&b) }

// Submit returns once the command is recorded and the status shows it.
func (f *frontend) Submit(ctx context.Context, command model.Command) error {
	return f.get().Submit(ctx, command)
}

// Ping checks that the agent does not hang.
func (f *frontend) Ping(ctx context.Context) error { return f.get().Ping(ctx) }

// Status returns the last status, and a channel that closes when there is a newer one.
func (f *frontend) Status() (ds.DrainStatus, <-chan struct{}) { return f.publisher.Status() }
