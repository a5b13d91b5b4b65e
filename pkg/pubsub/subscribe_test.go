package pubsub

import (
	"encoding/base64"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/unixsock"
)

// script is a subscription to a publisher whose packets the test writes.
type script struct {
	t       *testing.T
	conns   chan *net.UnixConn
	reports chan report
}

type report struct {
	values map[string]int
	err    error
}

func newScript(t *testing.T) script {
	topic := newTopic(t)
	listener, err := unixsock.Listen("unixpacket", topic.socket())
	require.NoError(t, err)
	s, ctx := script{t, make(chan *net.UnixConn, 8), make(chan report, 64)}, t.Context()
	var running sync.WaitGroup
	running.Go(func() {
		listener.Serve(cap(s.conns), func(conn *net.UnixConn) {
			s.conns <- conn
			<-ctx.Done()
		})
	})
	running.Go(func() {
		assert.NoError(t, Subscribe(ctx, topic, func(v map[string]int, err error) { s.reports <- report{v, err} }))
	})
	t.Cleanup(func() {
		assert.NoError(t, listener.Close())
		running.Wait()
	})
	return s
}

func receive[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		t.Fatal("nothing arrived")
	}
	return v
}

func (s script) accept() wire {
	w := wire{s.t, receive(s.t, s.conns)}
	w.expect("request T")
	return w
}

func (s script) expect(values map[string]int, cause string) {
	s.t.Helper()
	r := receive(s.t, s.reports)
	assert.Equal(s.t, values, r.values)
	if cause == "" {
		require.NoError(s.t, r.err)
	} else {
		require.ErrorContains(s.t, r.err, cause)
	}
}

func TestSubscribeRedialsAndDropsVanishedKeys(t *testing.T) {
	s := newScript(t)
	w := s.accept()
	w.send("hello T", update("1"), "update T ag== Mg==", "complete T", "restarted T 3", "novel T x")
	s.expect(map[string]int{"k": 1, "j": 2}, "")
	w.send(update("1"), update("5"))
	s.expect(map[string]int{"k": 5, "j": 2}, "")
	require.NoError(t, w.Close())
	s.expect(map[string]int{"k": 5, "j": 2}, "hung up")

	w = s.accept()
	w.send("hello T true", update("5"), "complete T")
	s.expect(map[string]int{"k": 5}, "")
	w.send(update(`"five"`))
	s.expect(map[string]int{"k": 5}, `key "k"`)
	w.send("delete T aw==")
	s.expect(map[string]int{}, "")
}

func TestSubscribeNamesABadPacket(t *testing.T) {
	for cause, packet := range map[string]string{
		"not about T":           "complete U",
		"wrong number of words": "update T aw==",
		"not in base64":         "delete T *",
		"longer than":           update(strings.Repeat("1", 60_000)),
	} {
		t.Run(cause, func(t *testing.T) {
			s := newScript(t)
			s.accept().send("hello T", update("1"), "complete T", packet)
			s.expect(map[string]int{"k": 1}, "")
			s.expect(map[string]int{"k": 1}, cause)
		})
	}
}

func TestSubscribeBoundsWhatItHolds(t *testing.T) {
	s := newScript(t)
	w := s.accept()
	for i := range maxKeys + 1 {
		w.send("update T " + base64.StdEncoding.EncodeToString([]byte(strconv.Itoa(i))) + " MQ==")
	}
	s.expect(map[string]int{}, "more than 4096 keys")
}

func FuzzFrame(f *testing.F) {
	for _, seed := range []string{"hello T false", update("{}"), "delete T aw==", "complete T", "restarted T 1", "update T  ", "T"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		// Any bytes survive as a key and a value.
		if sent := (frame{verb: verbUpdate, key: string(packet), value: packet}); len(packet) <= maxName {
			got, err := parseFrame("T", sent.encode("T"))
			require.NoError(t, err)
			require.Equal(t, sent.key, got.key)
			require.Equal(t, string(packet), string(got.value))
		}
		// Whatever parses means the same when it is sent on.
		if got, err := parseFrame("T", packet); err == nil && len(packet) < maxPacket/2 {
			again, err := parseFrame("T", got.encode("T"))
			require.NoError(t, err)
			require.Equal(t, got, again)
		}
	})
}
