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
