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
	"syscall"
	"time"

	"github.com/zedkube/zedkube/internal/host/filewatch"
	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

// answerGrace is how long a new socket may hold up a report. A healthy one
// answers sooner, and so never shows as a problem.
const answerGrace = time.Second

var errUnanswered = errors.New("the publisher has not answered yet")

func filePath(t pubsub.Topic) string   { return filepath.Join(t.Root, t.Agent, t.Name, ds.Key+".json") }
func socketPath(t pubsub.Topic) string { return filepath.Join(t.Root, t.Agent, t.Name+".sock") }

// subscriber keeps a subscription to each socket that the last scan found.
// Only the goroutine of watchTopics uses it.
type subscriber struct {
	users   trust.Users
	wake    filewatch.Signal
	sockets map[pubsub.Topic]*subscription
	running sync.WaitGroup
}

// subscription holds the last value or error from one socket.
type subscription struct {
	file     fs.FileInfo
	stop     context.CancelFunc
	used     bool // by the current scan
	reported bool // some report has covered it

	mu    sync.Mutex // guards the fields below
	value json.RawMessage
	err   error
}

// watchTopics calls scan at first and after each change of the topics, whose Agent
// may be *, or of a file that matches a pattern. Then it calls report, unless a new socket is about to answer.
func watchTopics(ctx context.Context, users trust.Users, topics []pubsub.Topic, scan func(context.Context, *subscriber), report func(), patterns ...string) error {
	sub := &subscriber{users: users, wake: filewatch.NewSignal(), sockets: map[pubsub.Topic]*subscription{}}
	defer sub.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	for _, t := range topics {
		patterns = append(patterns, filePath(t), filepath.Dir(filePath(t)), socketPath(t))
	}
	ended := make(chan error, 1)
	sub.running.Go(func() { ended <- filewatch.Watch(ctx, patterns, sub.wake.Raise) })

	var grace <-chan time.Time
	for {
		overdue := false
		select {
		case err := <-ended:
			return err
		case <-sub.wake:
		case <-grace:
			overdue = true
		}
		scan(ctx, sub)
		waiting := sub.prune()
		switch {
		case ctx.Err() != nil:
		case overdue || !waiting:
			grace = nil
			for _, s := range sub.sockets {
				s.reported = true
			}
			report()
		case grace == nil:
			grace = time.After(answerGrace)
		}
	}
}

// prune ends the subscriptions that the scan did not use. It says whether one
// of the others is new and has yet to answer.
func (sub *subscriber) prune() (waiting bool) {
	for t, s := range sub.sockets {
		if !s.used {
			s.stop()
			delete(sub.sockets, t)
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
func (sub *subscriber) fromSocket(ctx context.Context, t pubsub.Topic) ([]byte, error) {
	info, err := os.Lstat(socketPath(t))
	switch {
	case absent(err):
		return nil, nil
	case err != nil:
		return nil, err
	case info.Mode().Type() != fs.ModeSocket:
		return nil, errors.New("is not a socket")
	}
	if _, err := sub.users.Stat(socketPath(t)); err != nil {
		return nil, err
	}
	s := sub.sockets[t]
	if s != nil && (!os.SameFile(s.file, info) || !s.file.ModTime().Equal(info.ModTime())) {
		s.stop() // a new publisher should not have to wait for the next redial
		s = nil
	}
	if s == nil {
		s = sub.subscribe(ctx, t, info)
		sub.sockets[t] = s
	}
	s.used = true
	return s.state()
}

func (sub *subscriber) subscribe(ctx context.Context, t pubsub.Topic, file fs.FileInfo) *subscription {
	ctx, stop := context.WithCancel(ctx)
	s := &subscription{file: file, stop: stop, err: errUnanswered}
	set := func(values map[string]json.RawMessage, err error) {
		s.mu.Lock()
		s.value = values[ds.Key]
		s.err = err
		s.mu.Unlock()
		sub.wake.Raise()
	}
	sub.running.Go(func() {
		if err := pubsub.SubscribeIf(ctx, t, sub.users.CheckPeer, set); err != nil {
			set(nil, err)
		}
	})
	return s
}

func (s *subscription) state() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.value, s.err
}

// read returns a topic's value, if it has one. It prefers the socket to the file,
// which a publisher can fail to write. A fault means that there may be a value
// which cannot be seen, or one that is refused.
func read[T any](ctx context.Context, sub *subscriber, t pubsub.Topic, limit int64, parse func([]byte) (T, error)) (*T, *fault) {
	where := socketPath(t)
	data, err := sub.fromSocket(ctx, t)
	var socketFault *fault
	if err != nil {
		socketFault = &fault{where, err}
	}
	if err != nil || data == nil {
		where = filePath(t)
		data, err = sub.users.Read(where, limit)
		if absent(err) {
			return nil, socketFault
		}
		if err != nil {
			return nil, &fault{where, err}
		}
	}
	value, err := parse(data)
	if err != nil {
		return nil, &fault{where, err}
	}
	return &value, socketFault
}

// absent reports whether err means that nothing is at a path.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// fault is why what is at a path cannot be used.
type fault struct {
	where string
	err   error
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*trust.Refusal](err)
	return ok
}

func (f fault) problem(source string) model.Problem {
	err := f.err
	if refusal, ok := errors.AsType[*trust.Refusal](err); ok {
		return refusal.Problem(f.where)
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok && inner.Path == f.where {
		err = inner.Err
	}
	return model.Problem{Source: source, Where: phrase.Line(f.where), Message: phrase.Line(err.Error())}
}
