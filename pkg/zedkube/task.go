package zedkube

import (
	"context"
	"reflect"

	"golang.org/x/sync/errgroup"
)

// task is work in the background that starts anew when its settings change. The zero value has not started.
type task[S any] struct {
	settings S
	stop     func() // returns when the work has ended; nil before the first start
}

// ensure has work run with these settings, until ctx ends. Two runs never overlap.
func (t *task[S]) ensure(ctx context.Context, group *errgroup.Group, settings S, work func(context.Context) error) {
	if t.stop != nil {
		if reflect.DeepEqual(t.settings, settings) {
			return
		}
		t.stop()
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	t.settings = settings
	t.stop = func() {
		cancel()
		<-ended
	}
	group.Go(func() error {
		defer close(ended)
		return work(ctx)
	})
}
