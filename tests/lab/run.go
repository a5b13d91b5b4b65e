package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
)

// T is the part of testing.TB that the lab needs. Run supplies one outside go test.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	Context() context.Context
}

// Run calls play as go test calls a test, cleans up, and returns its failures.
// When ctx ends, so does play, at its next wait.
func Run(ctx context.Context, log io.Writer, play func(T)) error {
	playing, stop := context.WithCancel(ctx)
	r := &runner{log: log, context: func() context.Context { return playing }, interrupted: ctx.Err}
	var done sync.WaitGroup
	done.Go(func() { play(r) })
	done.Wait()
	stop()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return errors.Join(append(r.failures, ctx.Err())...)
}

type runner struct {
	log         io.Writer
	context     func() context.Context
	interrupted func() error

	mu       sync.Mutex
	failures []error
	cleanups []func()
}

func (r *runner) Helper() {}

func (r *runner) Context() context.Context { return r.context() }

func (r *runner) Logf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = fmt.Fprintf(r.log, format+"\n", args...)
}

func (r *runner) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.interrupted() == nil {
		r.failures = append(r.failures, fmt.Errorf(format, args...))
	}
}

func (r *runner) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

func (r *runner) Failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.failures) > 0
}

func (r *runner) Cleanup(cleanup func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, cleanup)
}
