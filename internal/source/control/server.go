package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/zedkube/zedkube/internal/host/filewatch"
	"github.com/zedkube/zedkube/internal/host/unixsock"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Agent is what the server puts within reach of its clients.
type Agent interface {
	// Submit returns once the command is recorded and Status reflects it, or
	// says why it is refused.
	Submit(ctx context.Context, command model.Command) error
	// Status returns the status, and a channel that closes when it changes.
	Status() (ds.DrainStatus, <-chan struct{})
}

// farewellTimeout is how long clients get to take a last answer at shutdown.
const farewellTimeout = time.Second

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
	c, err := readCall(conn)
	if err != nil {
		_ = writeLine(conn, reply{Error: err.Error()})
		return
	}
	switch c.Verb {
	case verbStatus:
		status, _ := agent.Status()
		_ = writeLine(conn, reply{Status: &status})
	case verbFollow:
		stream(ctx, conn, agent)
	default:
		var answer reply
		if err := submit(ctx, agent, c, userName(int(uid))); err != nil {
			answer.Error = err.Error()
		}
		_ = writeLine(conn, answer)
	}
}

func readCall(conn net.Conn) (call, error) {
	_ = conn.SetReadDeadline(time.Now().Add(ioTimeout))
	c, err := newReader[call](conn, maxCall).next()
	_ = conn.SetReadDeadline(time.Time{})
	if err == nil && (c.Version < firstVersion || c.Version > newestVersion) {
		err = fmt.Errorf("the agent speaks version %d of the control channel and the command version %d; use the same release for both", newestVersion, c.Version)
	}
	return c, err
}

// stream sends the newest status after each change, the last one included.
func stream(ctx context.Context, conn net.Conn, agent Agent) {
	left := make(chan struct{})
	go func() {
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
		err := writeLine(conn, reply{Status: &status})
		if err != nil || last {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-left:
			return
		}
	}
}

func submit(ctx context.Context, agent Agent, c call, user string) error {
	if len(c.Detail) > maxDetail {
		return fmt.Errorf("the reason has %d bytes; the limit is %d", len(c.Detail), maxDetail)
	}
	detail := "by " + user
	if c.Detail != "" {
		detail += ": " + c.Detail // the user comes first, where no text can fake or displace it
	}
	var command model.Command
	switch c.Verb {
	case verbCancel:
		command.Cancel = true
	case verbGiveBack:
		command.GiveBack = true
	case verbRetry:
		command.Retry = true
	case verbRequest:
		switch c.Operation {
		case ds.Reboot, ds.Shutdown, ds.Drain, ds.Update, ds.Rollout:
		default:
			return fmt.Errorf("operation %.40q cannot be asked for here; use reboot, shutdown, drain, update or rollout", c.Operation)
		}
		command.Request = c.request()
		command.Request.Source = Source
		command.Request.ID = rand.Text()
		if err := command.Request.Validate(); err != nil {
			return err
		}
	default:
		return fmt.Errorf("the agent does not know the call %.40q", c.Verb)
	}
	command.Request.Detail = plain.Line(detail)
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	return agent.Submit(ctx, command)
}
