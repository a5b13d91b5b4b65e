package sim

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// maxSwitches bounds how often one agent's tasks resume at a single instant.
const maxSwitches = 10_000

// scheduler implements agent.Scheduler. What would be goroutines are coroutines
// here: one runs at a time, until it blocks.
type scheduler struct {
	host    *Host
	tasks   []*task
	current *task
	woken   bool // run is queued
	stopped bool
}

type task struct {
	ready  func() bool // whether it can resume
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	kill   func()
}

// killed is the panic that unwinds a task whose process has died.
type killed struct{}

func (s *scheduler) Now() model.Time { return s.host.now() }

func (s *scheduler) Go(work func()) {
	t := &task{ready: func() bool { return true }}
	t.resume, t.kill = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (killed{}) {
				panic(cause)
			}
		}()
		t.yield = yield
		work()
	})
	s.tasks = append(s.tasks, t)
	s.wake()
}

func (s *scheduler) Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration) {
	w := s.host.world
	deadline := w.clock.now + limit
	if limit > 0 {
		w.alarm(limit, s.run)
	}
	s.blockUntil(func() bool {
		select {
		case <-signal:
			return true
		default:
			return ctx.Err() != nil || limit > 0 && w.clock.now >= deadline
		}
	})
}

// blockUntil suspends the current task. Whoever makes ready true must call wake.
func (s *scheduler) blockUntil(ready func() bool) {
	s.current.ready = ready
	if !s.current.yield(struct{}{}) {
		panic(killed{})
	}
}

// wake has the tasks run once the other events of this instant are over.
func (s *scheduler) wake() {
	if s.woken {
		return
	}
	s.woken = true
	s.host.world.after(0, func() {
		s.woken = false
		s.run()
	})
}

// run resumes tasks until all are blocked. The loop, which is the first task,
// goes last, so that it sees a whole burst of changes at once.
func (s *scheduler) run() {
	for range maxSwitches {
		t := s.nextReady()
		if t == nil {
			return
		}
		s.current = t
		if _, alive := t.resume(); !alive {
			s.tasks = slices.DeleteFunc(s.tasks, func(other *task) bool { return other == t })
		}
	}
	s.host.world.harm("spin: the agent of %s never blocks", s.host.Name)
	s.stop()
}

func (s *scheduler) nextReady() *task {
	if s.stopped || len(s.tasks) == 0 {
		return nil
	}
	for _, t := range s.tasks[1:] {
		if t.ready() {
			return t
		}
	}
	if loop := s.tasks[0]; loop.ready() {
		return loop
	}
	return nil
}

// freeze suspends the current task, and with it the whole process, for good.
func (s *scheduler) freeze() {
	s.stopped = true
	s.blockUntil(func() bool { return false })
}

// stop kills every task. No task may call it.
func (s *scheduler) stop() {
	s.stopped = true
	for _, t := range s.tasks {
		t.kill()
	}
	s.tasks = nil
}
