// Package filewatch reports changes to files however they are made: in place,
// by a rename, by a swapped symlink, or by replacing a folder above them.
package filewatch

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/time/rate"
)

const (
	// After a burst of this many, calls are at least gap apart.
	burst = 4
	gap   = 50 * time.Millisecond
	// pollInterval applies only while inotify cannot be used.
	pollInterval = time.Second
)

// Watch calls changed once when it is watching, and then whenever a file that
// matches a pattern may have changed. A pattern is an absolute path in which one
// whole segment may be *; nothing on it needs to exist yet. Calls never overlap.
// Watch returns nil when ctx ends, and an error only for a bad pattern.
func Watch(ctx context.Context, patterns []string, changed func()) error {
	return watch(ctx, patterns, changed, fsnotify.NewWatcher)
}

func watch(ctx context.Context, patterns []string, changed func(), open func() (*fsnotify.Watcher, error)) error {
	w := watcher{open: open, lost: make(chan struct{}, 1)}
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern) {
			return fmt.Errorf("cannot watch %q: the path is not absolute", pattern)
		}
		if strings.Count(strings.ReplaceAll(pattern+"/", "/", "//"), "/*/") > 1 {
			return fmt.Errorf("cannot watch %q: only one segment may be *", pattern)
		}
		w.patterns = append(w.patterns, pattern)
	}
	defer w.close()
	w.run(ctx, changed)
	return nil
}

type watcher struct {
	patterns []string
	open     func() (*fsnotify.Watcher, error)

	notify *fsnotify.Watcher // nil while none can be had
	events <-chan fsnotify.Event
	lost   chan struct{} // events may have been dropped
	drain  sync.WaitGroup
	view   *view
}

func (w *watcher) run(ctx context.Context, changed func()) {
	limit := rate.NewLimiter(rate.Every(gap), burst)
	timer := time.NewTimer(0)
	defer timer.Stop()
	pending, due := touched, true
	for {
		seen := unrelated
		select {
		case <-ctx.Done():
			return
		case event := <-w.events:
			if w.view != nil {
				seen = w.view.classify(event)
			}
		case <-w.lost:
			seen = touched
		case <-timer.C:
			if differs := w.rescan(); differs || pending == touched {
				changed()
			}
			pending, due = unrelated, false
			if w.view.blind {
				pending = touched
				timer.Reset(pollInterval)
			}
		}
		pending = max(pending, seen)
		if seen != unrelated && !due {
			due = true
			timer.Reset(limit.Reserve().Delay())
		}
	}
}

// rescan renews the watches, and says whether the matching files differ.
func (w *watcher) rescan() bool {
	if w.notify == nil {
		w.start()
	}
	old := w.view
	w.view = scan(w.notify, w.patterns, old)
	return old == nil || !maps.Equal(old.files, w.view.files)
}

// start tries to get an inotify instance. Without one the scan is blind, and polls.
func (w *watcher) start() {
	notify, err := w.open()
	if err != nil {
		return
	}
	w.notify, w.events = notify, notify.Events
	// fsnotify can send an error while it holds the lock that Add needs.
	w.drain.Go(func() {
		for range notify.Errors {
			select {
			case w.lost <- struct{}{}:
			default:
			}
		}
	})
}

func (w *watcher) close() {
	if w.notify != nil {
		_ = w.notify.Close()
	}
	w.drain.Wait()
}
