package control

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	"github.com/zedkube/zedkube/internal/host/filewatch"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/unixsock"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Agent is what the server puts within reach of its clients.
type Agent interface {
	// Submit returns once the request is recorded and Status reflects it, or
	// says why it is refused.
	Submit(ctx context.Context, request model.Request) error
	// Status returns the status, and a channel that closes when it changes.
	Status() (ds.DrainStatus, <-chan struct{})
}

const (
	maxClients = 64
	maxCall    = 16 << 10
	// farewellTimeout is how long clients get to take a last answer at shutdown.
	farewellTimeout = time.Second
	// repeatInterval gives a follower its clock, and a sign of life.
	repeatInterval = 500 * time.Millisecond
)

// Server is the agent's end of the channel.
type Server struct {
	listener *unixsock.Listener
}

// Listen claims the socket. It fails with unixsock.ErrInUse if another agent has it.
func Listen(runDir string) (*Server, error) {
	listener, err := unixsock.Listen(network, Path(runDir))
	if err != nil {
		return nil, err
	}
	return &Server{listener: listener}, nil
}

// Close removes the socket of a server that will not serve after all.
func (s *Server) Close() error { return s.listener.Close() }

// Serve answers clients until ctx ends, and then removes the socket. One that is
// deleted meanwhile is made again.
func (s *Server) Serve(ctx context.Context, agent Agent) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() {
		s.listener.Serve(maxClients, func(conn *net.UnixConn) { handle(ctx, conn, agent) })
	})
	err := filewatch.NewRepairer(s.listener.Restore).Run(ctx, s.listener.Path())
	return errors.Join(err, s.listener.Close())
}

// handle answers one client. Its answers are not checked for errors, since a
// client that has left needs none.
func handle(ctx context.Context, conn *net.UnixConn, agent Agent) {
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(farewellTimeout, func() { _ = conn.Close() })
	})
	defer stop()

	uid, err := unixsock.PeerUID(conn)
	if err != nil || !admits(int(uid), os.Geteuid()) {
		_ = writeLine(conn, reply{Denied: true})
		return
	}
	switch c, err := readCall(conn); {
	case err != nil:
		answer(conn, err)
	case c.Request == nil:
		stream(ctx, conn, agent)
	default:
		answer(conn, submit(ctx, agent, *c.Request, userName(int(uid))))
	}
}

func answer(conn net.Conn, refusal error) {
	var r reply
	if refusal != nil {
		r.Error = refusal.Error()
	}
	_ = writeLine(conn, r)
}

func readCall(conn net.Conn) (c call, err error) {
	_ = conn.SetReadDeadline(time.Now().Add(ioTimeout))
	line, err := bufio.NewReaderSize(conn, maxCall).ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return c, fmt.Errorf("the call is longer than %d bytes", maxCall)
	}
	err = cmp.Or(err, json.Unmarshal(line, &c))
	switch {
	case c.Version != version && c.Version != 0: // its other fields may have other types
		return c, fmt.Errorf("the agent speaks version %d of the control channel and the command version %d; "+
			"use the same release for both, and restart the agent after an upgrade", version, c.Version)
	case err != nil:
		return c, fmt.Errorf("the call is not understood: %w", err)
	case c.Version == 0:
		return c, errors.New("the call names no version of the control channel")
	}
	return c, nil
}

// stream sends the newest status after each change, the last one included.
func stream(ctx context.Context, conn net.Conn, agent Agent) {
	left := make(chan struct{})
	go func() {
		_ = conn.SetReadDeadline(time.Time{})
		_, _ = conn.Read(make([]byte, 1)) // a client says no more, so this is the end
		close(left)
	}()
	defer func() {
		_ = conn.Close()
		<-left
	}()
	for {
		last := ctx.Err() != nil
		status, changed := agent.Status()
		if err := writeLine(conn, reply{Status: &status}); err != nil || last {
			return
		}
		select {
		case <-changed:
		case <-time.After(repeatInterval):
		case <-ctx.Done():
		case <-left:
			return
		}
	}
}

// submit takes only what an operator can choose.
func submit(ctx context.Context, agent Agent, asked model.Request, user string) error {
	request := model.Request{ID: asked.ID, Origin: model.Origin{Source: Source, User: user}, Kind: asked.Kind, Params: asked.Params}
	if err := cmp.Or(CheckReason(request.Detail), request.Validate()); err != nil {
		return err
	}
	// The user comes first, where no text can fake or displace it.
	request.Detail = phrase.Line(phrase.WithCause("by "+user, asked.Detail))
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	return agent.Submit(ctx, request)
}

// admits backs up the socket's mode, which an administrator may have widened.
func admits(peer, own int) bool { return peer == 0 || peer == own }

func userName(uid int) string {
	id := strconv.Itoa(uid)
	if u, err := user.LookupId(id); err == nil {
		return u.Username
	}
	return "user " + id
}
