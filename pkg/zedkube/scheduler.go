package zedkube

import (
	"context"
	"sync"
	"time"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

// scheduler runs the agent on goroutines and the host's clocks.
type scheduler struct{ running sync.WaitGroup }

func (*scheduler) Now() model.Time {
	return model.Time{Wall: time.Now().Round(0), Up: host.Uptime()}
}

func (s *scheduler) Go(work func()) { s.running.Go(work) }

func (*scheduler) Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration) {
	var expired <-chan time.Time
	if limit > 0 {
		expired = time.After(limit)
	}
	select {
	case <-ctx.Done():
	case <-signal:
	case <-expired:
	}
}
