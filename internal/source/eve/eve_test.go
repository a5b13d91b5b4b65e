package eve

import (
	"context"
	"encoding/base64"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/unixsock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// watch runs a watcher until the test ends, and returns its next report on each call.
func watch[T any](t *testing.T, path string, run func(context.Context, trust.Users, string, func(T)) error) (next func() T) {
	return watchAs(t, nil, path, run)
}

func watchAs[T any](t *testing.T, users trust.Users, path string, run func(context.Context, trust.Users, string, func(T)) error) (next func() T) {
	reports := make(chan T, 256)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(t.Context(), users, path, func(v T) { reports <- v })) })
	t.Cleanup(running.Wait)
	return func() T { t.Helper(); return receive(t, reports) }
}

func receive[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing arrived")
	}
	return v
}

// write replaces a file as EVE does.
func write(t *testing.T, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path+"~", []byte(text), 0o600))
	require.NoError(t, os.Rename(path+"~", path))
}

// peer is an EVE publisher that has only a socket, and whose packets the test writes.
type peer struct {
	*unixsock.Listener
	t     *testing.T
	topic string
	conns chan net.Conn
	conn  net.Conn
}

func newPeer(t *testing.T, root, agent, topic string) *peer {
	listener, err := unixsock.Listen("unixpacket", filepath.Join(root, agent, topic+".sock"))
	require.NoError(t, err)
	p := &peer{Listener: listener, t: t, topic: topic, conns: make(chan net.Conn, 8)}
	var serving sync.WaitGroup
	serving.Go(func() {
		listener.Serve(cap(p.conns), func(conn *net.UnixConn) {
			p.conns <- conn
			<-t.Context().Done()
		})
	})
	t.Cleanup(func() {
		assert.NoError(t, listener.Close())
		serving.Wait()
	})
	return p
}

// answer takes the next subscriber, and sends it the value, if there is one.
func (p *peer) answer(value string) {
	p.conn = receive(p.t, p.conns)
	packet := make([]byte, 256)
	n, err := p.conn.Read(packet)
	require.NoError(p.t, err)
	require.Equal(p.t, "request "+p.topic, string(packet[:n]))
	p.send("hello " + p.topic + " false")
	if value != "" {
		p.update(value)
	}
	p.send("complete " + p.topic)
}

func (p *peer) update(value string) {
	p.send("update " + p.topic + " Z2xvYmFs " + base64.StdEncoding.EncodeToString([]byte(value)))
}

func (p *peer) send(packet string) {
	_, err := p.conn.Write([]byte(packet))
	require.NoError(p.t, err)
}
