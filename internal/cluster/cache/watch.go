package cache

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	listTimeout = 30 * time.Second
	// A read that takes longer is reported as a failure while it goes on: the
	// client retries a broken connection for ten seconds without a word.
	slowList, slowWatch = 10 * time.Second, 2 * time.Second
	watchTime           = 5 * time.Minute  // up to twice this
	hastyWatchTime      = 16 * time.Second // up to half as much again
	shortWatch          = time.Second
	firstRetry          = 200 * time.Millisecond
	lastRetry           = 5 * time.Second
	absentRetry         = 10 * time.Second
)

var (
	errNoAnswer   = errors.New("the API server does not answer")
	errWatchEnded = errors.New("the connection to the API server is lost")
)

// follower is one call of Run.
type follower[T any] struct {
	*Store[T]
	changed func()
	version string
}

// Run lists and then watches until ctx ends, and starts over after any failure.
func (s *Store[T]) Run(ctx context.Context, changed func()) {
	f := &follower[T]{Store: s, changed: changed}
	retry := firstRetry
	for ctx.Err() == nil {
		began := time.Now()
		pause, err := absentRetry, f.follow(ctx)
		if err != nil {
			if time.Since(began) > lastRetry {
				retry = firstRetry
			}
			// An expired version is routine, and only means reading again.
			if retry == firstRetry && (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)) {
				err = nil
			}
			f.distrust(ctx, err)
			pause, retry = retry/2+rand.N(retry/2), min(2*retry, lastRetry)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// update changes the watched copy, unless this Run has been ended.
func (f *follower[T]) update(ctx context.Context, change func(*contents[T]) bool) {
	f.mu.Lock()
	changed := ctx.Err() == nil && change(&f.watched)
	f.mu.Unlock()
	if changed {
		f.changed()
	}
}

func (f *follower[T]) distrust(ctx context.Context, cause error) {
	f.update(ctx, func(c *contents[T]) bool { c.State = State{Err: cause}; return true })
}

// patiently runs call, and distrusts the copy if that takes longer than limit.
func (f *follower[T]) patiently(ctx context.Context, limit time.Duration, call func()) {
	waiting, done := context.WithCancel(ctx)
	defer done()
	timer := time.AfterFunc(limit, func() {
		f.update(waiting, func(c *contents[T]) bool {
			if c.Err == nil {
				c.State = State{Err: errNoAnswer}
			}
			return true
		})
	})
	defer timer.Stop()
	call()
}

// follow returns nil if the kind is not installed, and otherwise only on a failure.
func (f *follower[T]) follow(ctx context.Context) error {
	var listed contents[T]
	var from string
	if f.options.Bulky {
		from = "0"
	}
	f.patiently(ctx, slowList, func() { listed, f.version = f.read(ctx, from) })
	if listed.Err != nil {
		return listed.Err
	}
	if listed.Absent {
		f.update(ctx, func(c *contents[T]) bool { was := c.Absent; *c = listed; return !was })
		return nil
	}
	// The list counts as current only once the watch that keeps it so is open.
	opened := func(c *contents[T]) bool { *c = listed; return true }
	for {
		if err := f.watchOnce(ctx, opened); err != nil {
			return err
		}
		opened = func(c *contents[T]) bool { was := c.Current; c.State = State{Current: true}; return !was }
	}
}

// Hasten makes watches short, or long again.
func (s *Store[T]) Hasten(on bool) {
	if was := s.hasty.Swap(on); on && !was {
		select {
		case s.hastened <- struct{}{}:
		default:
		}
	}
}

// watchOnce returns nil when the watch has ended in good order and can be
// resumed. The server is the one to end it, because it sends a bookmark first:
// without that a quiet watch's version would expire. One that outlives its
// time has gone silent.
func (f *follower[T]) watchOnce(ctx context.Context, opened func(*contents[T]) bool) error {
	lasts := watchTime + rand.N(watchTime)
	if f.hasty.Load() {
		lasts = hastyWatchTime + rand.N(hastyWatchTime/2)
	}
	watchCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	var stream watch.Interface
	var err error
	f.patiently(ctx, slowWatch, func() {
		giveUp := time.AfterFunc(listTimeout, cancel)
		defer giveUp.Stop()
		stream, err = f.watch(watchCtx, metav1.ListOptions{FieldSelector: f.options.Fields, ResourceVersion: f.version,
			AllowWatchBookmarks: true, TimeoutSeconds: new(int64(lasts.Seconds()))})
	})
	if err != nil {
		return err
	}
	defer stream.Stop()
	began, overdue := time.Now(), time.NewTimer(lasts+slowWatch)
	defer overdue.Stop()

	// The client turns a connection that it cannot make into a watch that has already ended.
	select {
	case event, open := <-stream.ResultChan():
		if !open {
			return errWatchEnded
		}
		f.update(ctx, opened)
		err = f.receive(ctx, event)
	default:
		f.update(ctx, opened)
	}
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-overdue.C:
			return nil
		case <-f.hastened:
			if lasts >= watchTime {
				overdue.Reset(hastyWatchTime)
			}
		case event, open := <-stream.ResultChan():
			switch {
			case open:
				err = f.receive(ctx, event)
			case time.Since(began) < shortWatch:
				return errWatchEnded
			default:
				return nil
			}
		}
	}
	return err
}

func (f *follower[T]) receive(ctx context.Context, event watch.Event) error {
	if event.Type == watch.Error {
		return apierrors.FromObject(event.Object)
	}
	if object, ok := event.Object.(metav1.Object); ok {
		f.version = object.GetResourceVersion()
	}
	if event.Type != watch.Bookmark {
		item, keep := f.convert(event.Object)
		f.update(ctx, func(c *contents[T]) bool {
			return c.apply(keyOf(event.Object), item, keep && event.Type != watch.Deleted)
		})
	}
	return nil
}
