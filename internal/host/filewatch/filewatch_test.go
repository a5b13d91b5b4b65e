package filewatch

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// observer reads every match on each call, as a real consumer does.
type observer struct {
	t     *testing.T
	dir   string
	seen  atomic.Pointer[string]
	stall sync.Mutex
}

func observe(t *testing.T, pattern string, open func() (*fsnotify.Watcher, error)) *observer {
	o := &observer{t: t, dir: t.TempDir()}
	pattern = filepath.Join(o.dir, pattern)
	done := make(chan error)
	go func() {
		w := watcher{open: open, interval: time.Hour} // so that only an event can tell
		done <- w.run(t.Context(), []string{pattern}, func() {
			matches, _ := filepath.Glob(pattern)
			seen := ""
			for _, match := range matches {
				data, _ := os.ReadFile(match)
				seen += string(data)
			}
			o.seen.Store(&seen)
			o.stall.Lock()
			defer o.stall.Unlock()
		})
	}()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	o.after("true", "")
	return o
}

// after runs a script, and waits until a call has seen want.
func (o *observer) after(script, want string) {
	o.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = o.dir
	require.NoError(o.t, cmd.Run(), script)
	require.Eventually(o.t, func() bool { s := o.seen.Load(); return s != nil && *s == want }, 30*time.Second, time.Millisecond, script)
}

func TestChanges(t *testing.T) {
	for name, steps := range map[string][][2]string{
		"editors": {
			{"mkdir -p a/b; printf 1 >a/b/f", "1"}, {"printf 2 >a/b/f", "2"}, {"printf 3 >a/b/t; mv a/b/t a/b/f", "3"},
			{"mv a/b/f a/b/f~; printf 4 >a/b/f", "4"}, {"rm a/b/f", ""},
		},
		"folders replaced": {
			{"mkdir -p a/b; printf 1 >a/b/f", "1"}, {"rm -r a; mkdir -p a/b; printf 2 >a/b/f", "2"},
			{"mkdir -p .n/x/b; printf 3 >.n/x/b/f; mv a .n/old; mv .n/x a", "3"}, {"printf 4 >a/b/f", "4"},
			{"mv a .n/x", ""}, {"mv .n/old a", "2"}, {"printf 5 >a/b/f", "5"},
		},
		"symlinks": {
			{`mkdir -p a/b x; ln -s "$PWD/x/one" a/b/f; printf 1 >x/one`, "1"}, {"printf 2 >x/one", "2"},
			{"ln -sfn f a/b/f", ""}, {"printf 3 >x/two; ln -sfn ../../x/two a/b/f", "3"}, {"printf 4 >x/two", "4"},
		},
		"ConfigMap": {
			{"mkdir -p a/b/..1; cd a/b; printf 1 >..1/f; ln -s ..1 ..data; ln -s ..data/f f", "1"},
			{"cd a/b; mkdir ..2; printf 2 >..2/f; ln -s ..2 ..t; mv -T ..t ..data", "2"},
			{"cd a/b; mkdir ..3; printf 3 >..3/f; ln -s ..3 ..t; mv -T ..t ..data; rm -r ..1 ..2", "3"},
		},
	} {
		for _, pattern := range []string{"a/b/f", "*/b/f"} {
			t.Run(name+" "+pattern, func(t *testing.T) {
				o := observe(t, pattern, fsnotify.NewWatcher)
				for _, step := range steps {
					o.after(step[0], step[1])
				}
			})
		}
	}
}

func TestWildcard(t *testing.T) {
	o := observe(t, "*/b/f", fsnotify.NewWatcher)
	o.after("mkdir -p a/b m/b; printf 1 >a/b/f; printf 2 >m/b/f", "12")
	o.after("mv a z", "21")
	o.after("printf 3 >z/b/f", "23")
	o.after("mv z t; mv m z; mv t m", "32")
	o.after("printf 4 >z/b/f", "34")
	o.after("printf 5 >m/b/f", "54")

	o = observe(t, "d/*", fsnotify.NewWatcher)
	o.after("mkdir d; printf 1 >d/a", "1")
	o.after("printf 2 >d/b", "12")
	o.after("printf 3 >d/b", "13")
	o.after("rm d/a", "3")
}

func TestUnrelatedFilesAreSilent(t *testing.T) {
	o := observe(t, "a/f", fsnotify.NewWatcher)
	o.after("mkdir a; printf 1 >a/f", "1")
	var last *string
	require.Eventually(t, func() bool {
		before := last
		last = o.seen.Load()
		return last == before
	}, 30*time.Second, 4*gap)
	o.after("printf 2 >a/g; mkdir b", "1")
	assert.Never(t, func() bool { return o.seen.Load() != last }, 4*gap, gap)
}

func TestARescanNeedsNoEvent(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	calls := 0
	w := watcher{open: fsnotify.NewWatcher, interval: time.Millisecond}
	require.NoError(t, w.run(ctx, []string{filepath.Join(t.TempDir(), "f")}, func() {
		if calls++; calls == 3 {
			cancel()
		}
	}))
	assert.Equal(t, 3, calls)
}

func TestAFileThatComesAndGoesDuringACallCausesAnother(t *testing.T) {
	for _, pattern := range []string{"a/b/f", "*/b/f"} {
		dir := t.TempDir()
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		calls := 0
		require.NoError(t, Watch(ctx, []string{filepath.Join(dir, pattern)}, func() {
			calls++
			if calls > 1 {
				cancel()
				return
			}
			require.NoError(t, os.MkdirAll(filepath.Join(dir, "a/b"), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "a/b/f"), nil, 0o600))
			require.NoError(t, os.RemoveAll(filepath.Join(dir, "a")))
		}))
		cancel()
		assert.Greater(t, calls, 1, pattern)
	}
}

func TestARepairIsTriedUntilItWorks(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	tries := 0
	require.NoError(t, NewRepairer(func() error {
		tries++
		if tries < 4 {
			return syscall.ENOSPC
		}
		cancel()
		return nil
	}).Run(ctx, filepath.Join(t.TempDir(), "f")))
	assert.Equal(t, 4, tries)
}

func TestOverflow(t *testing.T) {
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	require.NoError(t, err)
	n, err := strconv.Atoi(string(limit[:len(limit)-1]))
	require.NoError(t, err)

	o := observe(t, "f", fsnotify.NewWatcher)
	o.after("touch 0 1", "")
	o.stall.Lock()
	o.after("printf 1 >t; mv t f", "1")
	for i := range n + 5000 { // more than the queue and fsnotify's buffer hold
		assert.NoError(t, os.Chmod(filepath.Join(o.dir, strconv.Itoa(i%2)), 0o600))
	}
	assert.NoError(t, os.WriteFile(filepath.Join(o.dir, "f"), []byte("2"), 0o600))
	o.stall.Unlock()
	o.after("true", "2")
}

func TestPollsWithoutInotify(t *testing.T) {
	o := observe(t, "f", func() (*fsnotify.Watcher, error) { return nil, syscall.EMFILE })
	o.after("printf 1 >f", "1")
}
