package cache

import (
	"context"
	"errors"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// A request that takes longer is reported as a failure while it goes on, since
	// client-go retries a broken connection for ten seconds before it returns.
	slowList  = 10 * time.Second
	slowWatch = 2 * time.Second

	longWatchTimeout  = 5 * time.Minute  // jitter adds up to as much again
	shortWatchTimeout = 16 * time.Second // jitter adds up to half as much again
	// A watch that ends sooner has failed, and has not just timed out.
	minWatchDuration = time.Second

	pacedRest = 10 * time.Second

	minRetry          = 100 * time.Millisecond
	maxRetry          = 5 * time.Second
	notInstalledRetry = 10 * time.Second
	servedAfter       = time.Second // from the creation of a CRD until the API serves it
)

var (
	errWatchClosed = errors.New("the connection to the API server is lost")
	errPaced       = errors.New("the watch rests") // no failure
)

// reflector keeps a Store in sync for one call of Run, as client-go's Reflector does.
type reflector[T any] struct {
	*Store[T]
	changed         func()
	resourceVersion string // where the next watch resumes
}

// newBackoff halves the cap, because jitter can double each delay.
func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: minRetry, Factor: 2, Jitter: 1, Cap: maxRetry / 2, Steps: math.MaxInt}
}

// Run lists and watches until ctx ends, and starts over after any failure. It calls
// changed whenever an item or the State has changed.
func (s *Store[T]) Run(ctx context.Context, changed func()) {
	r := &reflector[T]{Store: s, changed: changed}
	backoff := newBackoff()
	failedBefore := false
	for ctx.Err() == nil {
		started := time.Now()
		err := r.listAndWatch(ctx)
		if errors.Is(err, errPaced) {
			r.rest(ctx)
			continue
		}
		delay := notInstalledRetry
		if err == nil && r.sawInstallation(ctx) {
			delay = servedAfter
		}
		if err != nil {
			recurs := failedBefore && time.Since(started) <= maxRetry
			failedBefore = true
			if !recurs {
				backoff = newBackoff()
			}
			// An expired resourceVersion is routine. It is reported only if it recurs at once.
			if !recurs && (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)) {
				err = nil
			}
			r.setState(ctx, State{Err: err})
			delay = backoff.Step()
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
}

// rest ends early once the store is no longer paced.
func (r *reflector[T]) rest(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pacedRest)
	defer cancel()
	for r.paced.Load() && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-r.hurried:
		}
	}
}

// sawInstallation waits for a resource that is not installed, if the store has a way to.
func (r *reflector[T]) sawInstallation(ctx context.Context) bool {
	return r.options.AwaitInstalled != nil && r.options.AwaitInstalled(ctx) == nil
}

// listAndWatch returns nil if the resource is not installed, and otherwise only on a failure or with errPaced.
func (r *reflector[T]) listAndWatch(ctx context.Context) error {
	version := mostRecent
	if r.options.FromWatchCache {
		version = anyVersion
	}
	answered := r.expectAnswer(ctx, slowList)
	list := r.list(ctx, version)
	answered()
	if list.Err != nil {
		return list.Err
	}
	if list.NotInstalled {
		r.replace(ctx, list)
		return nil
	}

	// The list counts as synced only once the watch that keeps it so is open.
	r.resourceVersion = list.resourceVersion
	err := r.watch(ctx, func() { r.replace(ctx, list) })
	for err == nil {
		err = r.watch(ctx, func() { r.setState(ctx, State{Synced: true}) })
	}
	return err
}

// watch opens one watch, calls opened, and applies its events. It returns nil if
// the next watch can resume where this one has ended.
//
// The server is left to end the watch, because it sends a bookmark first, without
// which a quiet resource's version would expire. A watch that outlasts its timeout
// is on a dead connection, and is given up.
func (r *reflector[T]) watch(ctx context.Context, opened func()) error {
	timeout := wait.Jitter(longWatchTimeout, 1)
	if r.shortWatches.Load() {
		timeout = wait.Jitter(shortWatchTimeout, 0.5)
	}
	watchCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := time.AfterFunc(requestTimeout, cancel)
	answered := r.expectAnswer(ctx, slowWatch)
	stream, err := r.openWatch(watchCtx, metav1.ListOptions{
		FieldSelector:       r.options.FieldSelector,
		LabelSelector:       r.options.LabelSelector,
		ResourceVersion:     r.resourceVersion,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      new(int64(timeout.Seconds())),
	})
	answered()
	if inTime := giveUp.Stop(); err != nil && !inTime {
		return ErrNoAnswer
	}
	if err != nil {
		return err
	}
	defer stream.Stop()

	// client-go turns a connection that it cannot make into a watch that is already closed.
	select {
	case event, open := <-stream.ResultChan():
		if !open {
			return errWatchClosed
		}
		opened()
		if err := r.apply(ctx, event); err != nil {
			return err
		}
	default:
		opened()
	}
	return r.receive(ctx, stream, timeout)
}

// receive applies the events of an open watch until it ends.
func (r *reflector[T]) receive(ctx context.Context, stream watch.Interface, timeout time.Duration) error {
	started := time.Now()
	overdue := time.NewTimer(timeout + slowWatch)
	defer overdue.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-overdue.C:
			return nil
		case <-r.hurried:
			if r.shortWatches.Load() && timeout >= longWatchTimeout {
				overdue.Reset(shortWatchTimeout)
			}
		case event, open := <-stream.ResultChan():
			if !open && time.Since(started) < minWatchDuration {
				return errWatchClosed
			}
			if !open {
				return nil
			}
			if err := r.apply(ctx, event); err != nil {
				return err
			}
		}
	}
}

func (r *reflector[T]) apply(ctx context.Context, event watch.Event) error {
	if event.Type == watch.Error {
		return apierrors.FromObject(event.Object)
	}
	if object, ok := event.Object.(metav1.Object); ok {
		r.resourceVersion = object.GetResourceVersion()
	}
	if event.Type == watch.Bookmark {
		return nil
	}
	key := keyOf(event.Object)
	item, keep := r.convert(event.Object)
	r.update(ctx, func() bool {
		if !keep || event.Type == watch.Deleted {
			return r.deleteLocked(key)
		}
		return r.putLocked(key, item)
	})
	if r.paced.Load() {
		return errPaced
	}
	return nil
}

// expectAnswer marks the store as not synced unless answered is called within the limit.
func (r *reflector[T]) expectAnswer(ctx context.Context, limit time.Duration) (answered func()) {
	waiting, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(limit, func() {
		r.update(waiting, func() bool {
			// An earlier error that names a cause says more.
			if r.state.Err != nil && !errors.Is(r.state.Err, errWatchClosed) {
				return false
			}
			r.state = State{Err: ErrNoAnswer}
			return true
		})
	})
	return func() {
		timer.Stop()
		cancel()
	}
}

func (r *reflector[T]) replace(ctx context.Context, list listResult[T]) {
	r.update(ctx, func() bool {
		stillNotInstalled := r.state.NotInstalled && list.NotInstalled
		r.replaceLocked(list.State, list.items)
		return !stillNotInstalled
	})
}

func (r *reflector[T]) setState(ctx context.Context, state State) {
	r.update(ctx, func() bool {
		stillSynced := r.state.Synced && state.Synced
		r.state = state
		return !stillSynced
	})
}

// update runs change under the store's lock, and notifies if that returns true. It
// does nothing once ctx has ended, so that a stopped Run cannot undo a Reset.
func (r *reflector[T]) update(ctx context.Context, change func() (changed bool)) {
	changed := false
	r.mu.Lock()
	if ctx.Err() == nil {
		changed = change()
	}
	r.mu.Unlock()
	if changed {
		r.changed()
	}
}
