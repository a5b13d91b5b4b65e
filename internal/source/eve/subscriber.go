// Package eve reads what EVE's agents publish: drain requests, settings, and the
// file that overrides the drain status.
package eve

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/zedkube/zedkube/internal/host/filewatch"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

// answerGrace is how long a new socket may hold up a report. A healthy one
// answers sooner, and so never shows as a problem.
const answerGrace = time.Second

var errUnanswered = errors.New("the publisher has not answered yet")

func filePath(t pubsub.Topic) string   { return filepath.Join(t.Root, t.Agent, t.Name, ds.Key+".json") }
func socketPath(t pubsub.Topic) string { return filepath.Join(t.Root, t.Agent, t.Name+".sock") }

// follower keeps a subscription to each socket that the last look came across.
// Only the goroutine of follow uses it.
type follower struct {
	wake    chan struct{}
	sockets map[pubsub.Topic]*socket
	running sync.WaitGroup
}

type socket struct {
	file     fs.FileInfo
	stop     context.CancelFunc
	used     bool // by the current look
	reported bool // some report has covered it

	mu    sync.Mutex // guards the fields below
	value json.RawMessage
	err   error
}

// follow calls look at first and after each change of the topics, whose Agent
// may be *. The function that look returns is called to report its findings,
// unless a socket is about to answer.
func follow(ctx context.Context, topics []pubsub.Topic, look func(context.Context, *follower) (report func())) error {
	f := &follower{wake: make(chan struct{}, 1), sockets: map[pubsub.Topic]*socket{}}
	defer f.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var patterns []string
	for _, t := range topics {
		patterns = append(patterns, filePath(t), filepath.Dir(filePath(t)), socketPath(t))
	}
	ended := make(chan error, 1)
	f.running.Go(func() { ended <- filewatch.Watch(ctx, patterns, f.changed) })

	var grace <-chan time.Time
	for {
		overdue := false
		select {
		case err := <-ended:
			return err
		case <-f.wake:
		case <-grace:
			overdue = true
		}
		report := look(ctx, f)
		switch waiting := f.sweep(); {
		case ctx.Err() != nil:
		case overdue || !waiting:
			grace = nil
			for _, s := range f.sockets {
				s.reported = true
			}
			report()
		case grace == nil:
			grace = time.After(answerGrace)
		}
	}
}

func (f *follower) changed() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// sweep ends the subscriptions that the look did not use. It says whether one
// of the others is new and has yet to answer.
func (f *follower) sweep() (waiting bool) {
	for t, s := range f.sockets {
		if !s.used {
			s.stop()
			delete(f.sockets, t)
			continue
		}
		s.used = false
		if _, err := s.state(); errors.Is(err, errUnanswered) && !s.reported {
			waiting = true
		}
	}
	return waiting
}

// fromSocket returns the topic's value on its socket: nil if there is no socket,
// or if it has no value.
func (f *follower) fromSocket(ctx context.Context, t pubsub.Topic) ([]byte, error) {
	info, err := os.Lstat(socketPath(t))
	switch {
	case absent(err):
		return nil, nil
	case err != nil:
		return nil, err
	case info.Mode().Type() != fs.ModeSocket:
		return nil, errors.New("is not a socket")
	}
	s := f.sockets[t]
	if s != nil && (!os.SameFile(s.file, info) || !s.file.ModTime().Equal(info.ModTime())) {
		s.stop() // a new publisher should not have to wait for the next redial
		s = nil
	}
	if s == nil {
		s = f.subscribe(ctx, t, info)
		f.sockets[t] = s
	}
	s.used = true
	return s.state()
}

func (f *follower) subscribe(ctx context.Context, t pubsub.Topic, file fs.FileInfo) *socket {
	ctx, stop := context.WithCancel(ctx)
	s := &socket{file: file, stop: stop, err: errUnanswered}
	set := func(values map[string]json.RawMessage, err error) {
		s.mu.Lock()
		s.value, s.err = values[ds.Key], err
		s.mu.Unlock()
		f.changed()
	}
	f.running.Go(func() {
		if err := pubsub.Subscribe(ctx, t, set); err != nil {
			set(nil, err)
		}
	})
	return s
}

func (s *socket) state() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.value, s.err
}
