// Package filewatch says when to read files again. It watches the folders that lead to them,
// and rescans at intervals for what sends no event, such as a mount.
package filewatch

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	rescanInterval = 10 * time.Second
	pollInterval   = time.Second // instead, while inotify is exhausted
	// After a burst of this many, calls are at least gap apart.
	burst = 4
	gap   = 50 * time.Millisecond
	// maxLinks is the kernel's limit on symlinks in one path.
	maxLinks = 40
)

// Watch calls changed once it is watching, whenever a file at one of the paths may have changed, and at
// each rescan. In a path, * stands for any name. Nothing on a path needs to exist yet.
// Calls never overlap. Watch returns nil when ctx ends.
func Watch(ctx context.Context, paths []string, changed func()) error {
	w := watcher{open: fsnotify.NewWatcher, interval: rescanInterval}
	return w.run(ctx, paths, changed)
}

// Signal wakes one goroutine. Wakes that it has not taken yet count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

type watcher struct {
	open     func() (*fsnotify.Watcher, error)
	interval time.Duration

	notify    *fsnotify.Watcher // nil while none can be had
	events    <-chan fsnotify.Event
	lost      Signal // events may have been dropped
	errors    sync.WaitGroup
	names     map[string]bool // the entries that the paths lead through; one may end in /*
	exhausted bool            // some watch is missing
}

func (w *watcher) run(ctx context.Context, paths []string, changed func()) (err error) {
	paths = slices.Clone(paths)
	for i := range paths {
		if paths[i], err = filepath.Abs(paths[i]); err != nil {
			return err
		}
	}
	w.lost = NewSignal()
	defer w.close()
	limit := rate.NewLimiter(rate.Every(gap), burst)
	for ctx.Err() == nil {
		w.rescan(paths)
		changed()
		w.awaitChange(ctx)
		if limit.Wait(ctx) != nil { // ctx has ended, or is about to
			<-ctx.Done()
		}
	}
	return nil
}

// rescan sets every watch anew, since a folder may have been moved or replaced.
// What changes meanwhile is read by the call that follows.
func (w *watcher) rescan(paths []string) {
	if w.notify == nil && !w.start() {
		w.exhausted = true
		return
	}
	for _, dir := range w.notify.WatchList() {
		_ = w.notify.Remove(dir) // the watch of a deleted folder is gone already
	}
	w.names = map[string]bool{}
	w.exhausted = false
	for _, path := range paths {
		w.follow("/", strings.Split(path, "/"), 0)
	}
}

// follow watches dir before it looks into it, so that no change falls between the two.
func (w *watcher) follow(dir string, names []string, links int) {
	if len(names) == 0 || links > maxLinks {
		return
	}
	if err := w.notify.Add(dir); errors.Is(err, syscall.ENOSPC) {
		w.exhausted = true
	}
	if names[0] != "*" {
		w.enter(filepath.Join(dir, names[0]), names[1:], links)
		return
	}
	w.names[filepath.Join(dir, "*")] = true
	entries, _ := os.ReadDir(dir) // a folder that opens up later is an event
	for _, entry := range entries {
		if len(names) == 1 || entry.IsDir() || entry.Type() == fs.ModeSymlink {
			w.enter(filepath.Join(dir, entry.Name()), names[1:], links)
		}
	}
}

// enter goes on from path, if that is a folder or a symlink.
func (w *watcher) enter(path string, names []string, links int) {
	w.names[path] = true
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		w.follow(path, names, links)
		return
	}
	target, err := os.Readlink(path)
	if err != nil || strings.Contains(target, "*") { // that * would be taken for any name, so it is left to the rescan
		return
	}
	dir := filepath.Dir(path)
	if filepath.IsAbs(target) {
		dir = "/"
	}
	w.follow(dir, append(strings.Split(target, "/"), names...), links+1)
}

func (w *watcher) awaitChange(ctx context.Context) {
	due := time.NewTimer(w.interval)
	defer due.Stop()
	if w.exhausted {
		due.Reset(pollInterval)
	}
	for {
		select {
		case event := <-w.events:
			path := filepath.Clean(event.Name)
			if !w.names[path] && (!event.Has(fsnotify.Create) || !w.names[filepath.Join(filepath.Dir(path), "*")]) {
				continue
			}
		case <-w.lost:
		case <-due.C:
		case <-ctx.Done():
		}
		return
	}
}

// start reports whether it has got an inotify instance.
func (w *watcher) start() bool {
	notify, err := w.open()
	if err != nil {
		return false
	}
	w.notify = notify
	w.events = notify.Events
	// fsnotify can send an error while it holds the lock that Add needs.
	w.errors.Go(func() {
		for range notify.Errors {
			w.lost.Raise()
		}
	})
	return true
}

func (w *watcher) close() {
	if w.notify != nil {
		_ = w.notify.Close()
	}
	w.errors.Wait()
}

// Repairer puts back files and sockets that someone has deleted, or that could not be made.
type Repairer struct {
	repair func() error
	due    Signal
}

// NewRepairer takes a function that makes the files right, and does nothing if they are.
func NewRepairer(repair func() error) *Repairer {
	return &Repairer{repair: repair, due: NewSignal()}
}

// Trigger asks for a repair. It never blocks.
func (r *Repairer) Trigger() { r.due.Raise() }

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
			backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Cap: time.Second, Steps: math.MaxInt}
			// The only error is the end of ctx.
			_ = backoff.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) { return r.repair() == nil, nil })
		}
	}
}
