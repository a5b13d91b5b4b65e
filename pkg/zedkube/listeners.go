package zedkube

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/host"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// port is a TCP address to serve on. The node's way back needs none, so one that
// is in use, or whose interface is not up yet, is only a warning, and is tried again.
type port struct {
	key, address string
	warning      atomic.Pointer[ds.Blocker] // nil unless the last try has failed
}

// serve makes its first try before it returns. It does nothing for an empty address.
func (p *port) serve(ctx context.Context, tasks *errgroup.Group, serve func(net.Listener) error) {
	if p.address == "" {
		return
	}
	listener := p.listen()
	tasks.Go(func() error {
		for listener == nil {
			host.Sleep(ctx, retryInterval)
			if ctx.Err() != nil {
				return nil
			}
			listener = p.listen()
		}
		return serve(listener)
	})
}

func (p *port) listen() net.Listener {
	listener, err := net.Listen("tcp", p.address)
	if err == nil {
		p.warning.Store(nil)
		return listener
	}
	p.warning.CompareAndSwap(nil, &ds.Blocker{
		Kind: ds.KindSource, Name: p.key, Reason: ds.ReasonBadInput, Since: time.Now().Round(0),
		Message: err.Error(), Remedy: "free the address, which is tried again by itself; or change the key, and restart the agent",
	})
	return nil
}

// portWarnings has one for each port that is not served.
func (s *servers) portWarnings() (warnings []ds.Blocker) {
	for _, p := range []*port{s.fleetLock, s.monitoring} {
		if warning := p.warning.Load(); warning != nil {
			warnings = append(warnings, *warning)
		}
	}
	return warnings
}
