// Package filewatch reports changes to files however they are made: in place,
// by a rename, by a swapped symlink, or by replacing a folder above them.
package filewatch

import (
	"context"
	"fmt"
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

	notify      *fsnotify.Watcher // nil while none can be had
	events      <-chan fsnotify.Event
	lost        chan struct{} // events may have been dropped
	errorReader sync.WaitGroup
	view        *view // nil before the first scan
}

// run calls changed after every event on the way to a match. Comparing two scans
// would not do: a file can come and go between them, and be read meanwhile.
func (w *watcher) run(ctx context.Context, changed func()) {
	limit := rate.NewLimiter(rate.Every(gap), burst)
	timer := time.NewTimer(0)
	defer timer.Stop()
	scheduled := true
	schedule := func() {
		if !scheduled {
			scheduled = true
			timer.Reset(limit.Reserve().Delay())
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-w.events:
			if w.view.affectedBy(event) {
				schedule()
			}
		case <-w.lost:
			schedule()
		case <-timer.C:
			scheduled = false
			w.rescan()
			changed()
			if w.view.incomplete {
				timer.Reset(pollInterval)
			}
		}
	}
}

// rescan renews the watches.
func (w *watcher) rescan() {
	if w.notify == nil {
		w.start()
	}
	w.view = scan(w.notify, w.patterns, w.view)
}

// start tries to get an inotify instance. Without one the watcher polls.
func (w *watcher) start() {
	notify, err := w.open()
	if err != nil {
		return
	}
	w.notify = notify
	w.events = notify.Events
	// fsnotify can send an error while it holds the lock that Add needs.
	w.errorReader.Go(func() {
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
	w.errorReader.Wait()
}
