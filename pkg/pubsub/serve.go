package pubsub

import (
	"bytes"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	maxSubscribers   = 64
	handshakeTimeout = 10 * time.Second
	flushTimeout     = time.Second
)

// serve sends one subscriber the topic, until either side ends.
func (p *Publisher[T]) serve(conn *net.UnixConn) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	hangUp := func() { _ = conn.Close() }
	defer hangUp()

	requested, gone := make(chan struct{}), make(chan struct{})
	helpers.Go(func() {
		defer close(gone)
		request := readRequest(conn)
		if !bytes.Equal(request, frame{verb: verbRequest}.encode(p.topic.Name)) {
			return
		}
		close(requested)
		_, _ = conn.Read(make([]byte, 1)) // a subscriber says no more, so this is the end
		hangUp()
	})
	helpers.Go(func() {
		select {
		case <-p.closing:
			_ = conn.SetWriteDeadline(time.Now().Add(flushTimeout))
		case <-gone:
		}
	})
	select {
	case <-requested:
	case <-gone:
		return
	case <-p.closing:
		return
	}

	q := &queue{ready: make(chan struct{}, 1), hangUp: hangUp}
	defer p.leave(q)
	for _, f := range p.join(q) {
		if _, err := conn.Write(f.encode(p.topic.Name)); err != nil {
			return
		}
	}
	for last := false; !last; {
		select {
		case <-q.ready:
		case <-p.closing:
			last = true
		case <-gone:
			return
		}
		for f, ok := q.pop(); ok; f, ok = q.pop() {
			if _, err := conn.Write(f.encode(p.topic.Name)); err != nil {
				return
			}
		}
	}
}

// readRequest returns the first packet, which is empty if none comes in time.
func readRequest(conn net.Conn) []byte {
	_ = conn.SetReadDeadline(time.Now().Add(handshakeTimeout))
	packet := make([]byte, 256)
	n, _ := conn.Read(packet)
	_ = conn.SetReadDeadline(time.Time{})
	return packet[:n]
}

// join registers q, and returns the frames that come before all that it will get.
func (p *Publisher[T]) join(q *queue) []frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queues[q] = struct{}{}
	frames := []frame{{verb: verbHello}}
	for _, key := range slices.Sorted(maps.Keys(p.items)) {
		if sent := p.items[key].sent; sent != nil {
			frames = append(frames, frame{verb: verbUpdate, key: key, value: sent})
		}
	}
	return append(frames, frame{verb: verbComplete})
}

func (p *Publisher[T]) leave(q *queue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.queues, q)
}

// maxBacklog is how many frames a subscriber may fall behind and still get all.
const maxBacklog = 256

// queue holds the frames that one subscriber has yet to be sent.
type queue struct {
	ready  chan struct{} // holds a token after a push
	hangUp func()

	mu     sync.Mutex // guards frames
	frames []frame
}

// push adds a frame for a topic that has the given number of keys.
func (q *queue) push(f frame, keys int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.frames = append(q.frames, f)
	if len(q.frames) > maxBacklog {
		q.dropReplacedLocked()
	}
	if len(q.frames) > maxBacklog+keys+1 {
		// Deletions have piled up. The subscriber starts afresh when it dials again.
		q.frames = nil
		q.hangUp()
	}
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// dropReplacedLocked drops the oldest frame whose key has a later one, so the
// newest values still arrive one by one.
func (q *queue) dropReplacedLocked() {
	later := map[string]bool{}
	oldest := -1
	for i, f := range slices.Backward(q.frames) {
		if later[f.key] {
			oldest = i
		}
		later[f.key] = true
	}
	if oldest >= 0 {
		q.frames = slices.Delete(q.frames, oldest, oldest+1)
	}
}

func (q *queue) pop() (f frame, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.frames) == 0 {
		return frame{}, false
	}
	f = q.frames[0]
	q.frames = slices.Delete(q.frames, 0, 1)
	return f, true
}
