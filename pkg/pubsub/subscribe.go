package pubsub

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/unixsock"
)

const (
	firstRedial = 50 * time.Millisecond
	lastRedial  = 5 * time.Second

	// What one publisher can make a subscriber hold.
	maxKeys      = 4096
	maxTopicSize = 4 << 20
)

// Subscribe follows a topic on its socket until ctx ends, and then returns nil.
// It fails only if the topic is malformed. It dials again whenever the publisher
// is away, and drops the keys that vanished meanwhile.
//
// It calls report with all of the values, once the publisher has sent them and
// after each change. If err is set, the publisher is away or has sent something
// that is not a T, and the values are the last that were known. The map is the
// callee's, but what its values point to is shared between calls.
func Subscribe[T any](ctx context.Context, t Topic, report func(values map[string]T, err error)) error {
	return SubscribeIf(ctx, t, func(uint32) error { return nil }, report)
}

// SubscribeIf is Subscribe, but passes the user ID of each publisher to admit before it reads
// anything. If admit fails, the publisher counts as away, and report's error wraps admit's.
func SubscribeIf[T any](ctx context.Context, t Topic, admit func(uid uint32) error, report func(values map[string]T, err error)) error {
	if err := t.check(); err != nil {
		return err
	}
	s := subscription[T]{topic: t, admit: admit, report: report, values: map[string]T{}}
	for delay := firstRedial; ; delay = min(2*delay, lastRedial) {
		start := time.Now()
		err := s.follow(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err.Error() != s.outage {
			s.outage = err.Error()
			report(maps.Clone(s.values), err)
		}
		if time.Since(start) > lastRedial {
			delay = firstRedial
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
	}
}

type subscription[T any] struct {
	topic  Topic
	admit  func(uid uint32) error
	report func(map[string]T, error)
	values map[string]T
	outage string // the error last reported, while the publisher is away
}

// follow reads one connection, and returns why it ended.
func (s *subscription[T]) follow(ctx context.Context) error {
	conn, err := unixsock.Dial(ctx, network, s.topic.socket())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	uid, err := unixsock.PeerUID(conn.(*net.UnixConn))
	if err != nil {
		return s.lost(err)
	}
	if err := s.admit(uid); err != nil {
		return s.lost(err)
	}
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if _, err := conn.Write(frame{verb: verbRequest}.encode(s.topic.Name)); err != nil {
		return s.lost(err)
	}
	received := collection[T]{entries: map[string]entry[T]{}}
	packet := make([]byte, maxPacket+1)
	complete := false
	for {
		n, err := conn.Read(packet)
		if err != nil {
			return s.lost(err)
		}
		f, err := parseFrame(s.topic.Name, packet[:n])
		if err != nil {
			return s.lost(err)
		}
		changed := received.apply(f)
		if len(received.entries) > maxKeys || received.size > maxTopicSize {
			return s.lost(fmt.Errorf("the topic has more than %d keys or %d bytes", maxKeys, maxTopicSize))
		}
		if f.verb == verbComplete && !complete {
			complete = true
			changed = true // the first report is due even if the topic is empty
			s.outage = ""
			_ = conn.SetDeadline(time.Time{})
		}
		if complete && changed && ctx.Err() == nil {
			s.values, err = received.values(s.values)
			s.report(maps.Clone(s.values), err)
		}
	}
}

func (s *subscription[T]) lost(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("the publisher hung up")
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the publisher has not answered in %s", handshakeTimeout)
	}
	return &os.PathError{Op: "subscribe to", Path: s.topic.socket(), Err: err}
}

// collection is what one connection has delivered.
type collection[T any] struct {
	entries map[string]entry[T]
	size    int // of all keys and raw values
}

type entry[T any] struct {
	raw   []byte
	value T
	err   error
}

func (c *collection[T]) apply(f frame) (changed bool) {
	old, had := c.entries[f.key]
	switch {
	case f.verb == verbDelete && had:
		delete(c.entries, f.key)
	case f.verb == verbUpdate && (!had || !bytes.Equal(old.raw, f.value)):
		e := entry[T]{raw: f.value}
		e.err = json.Unmarshal(f.value, &e.value)
		c.entries[f.key] = e
		c.size += len(f.key) + len(f.value)
	default:
		return false
	}
	if had {
		c.size -= len(f.key) + len(old.raw)
	}
	return true
}

// values keeps the previous value of a key that does not decode, and returns
// the first such error.
func (c *collection[T]) values(previous map[string]T) (values map[string]T, err error) {
	values = make(map[string]T, len(c.entries))
	for _, key := range slices.Sorted(maps.Keys(c.entries)) {
		e := c.entries[key]
		if e.err == nil {
			values[key] = e.value
			continue
		}
		if v, ok := previous[key]; ok {
			values[key] = v
		}
		if err == nil {
			err = fmt.Errorf("the value of key %.60q: %w", key, e.err)
		}
	}
	return values, err
}
