// Package control is the local channel between zedkube's commands and its agent.
// A client sends one line of JSON on a Unix socket, and reads lines in return.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/unixsock"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Source is the name under which requests on this channel are recorded.
const Source = model.CommandSource

// CheckReason bounds the text that an operator gives with a command.
func CheckReason(reason string) error {
	const limit = 1 << 10
	if len(reason) > limit {
		return fmt.Errorf("the reason has %d bytes; the limit is %d", len(reason), limit)
	}
	return nil
}

var (
	// ErrNoAgent means that no agent is listening.
	ErrNoAgent = errors.New("the zedkube agent is not running")
	// ErrGone means that the agent ended before it had finished answering.
	ErrGone = errors.New("the zedkube agent has gone")
)

const (
	network = "unix"
	// version must be the same at both ends, since an agent would ignore the fields that it does not know.
	version = 6

	ioTimeout     = 10 * time.Second
	submitTimeout = 30 * time.Second
)

// Path is the agent's socket.
func Path(runDir string) string { return filepath.Join(runDir, ds.Agent, "control.sock") }

// call hands in a request. Without one it asks for the status, now and from now on.
type call struct {
	Version int            `json:"version"`
	Request *model.Request `json:"request,omitempty"`
}

// reply is empty when a request has been recorded.
type reply struct {
	Error  string          `json:"error,omitempty"`
	Denied bool            `json:"denied,omitempty"`
	Status *ds.DrainStatus `json:"status,omitempty"`
}

func writeLine[T call | reply](conn net.Conn, message T) error {
	_ = conn.SetWriteDeadline(time.Now().Add(ioTimeout))
	return json.NewEncoder(conn).Encode(message)
}

// Send returns once the agent has recorded the request, or says why it has not. Its outcome is
// published under its ID. Its Origin does not count. After ErrGone the request may or may not have been recorded.
func Send(ctx context.Context, runDir string, request model.Request) error {
	return exchange(ctx, runDir, &request, func(reply) bool { return false })
}

// Status returns the agent's status.
func Status(ctx context.Context, runDir string) (status ds.DrainStatus, err error) {
	err = Follow(ctx, runDir, func(first ds.DrainStatus) bool {
		status = first
		return false
	})
	return status, err
}

// Follow calls show with the status, and again after changes and twice a second, until show returns
// false. Changes in quick succession may arrive as one. It returns ErrGone if the
// agent ends first, and the context's error if that does.
func Follow(ctx context.Context, runDir string, show func(ds.DrainStatus) (more bool)) error {
	return exchange(ctx, runDir, nil, func(r reply) bool { return show(*r.Status) })
}

// exchange makes one call, and hands over replies while take wants more.
func exchange(ctx context.Context, runDir string, request *model.Request, take func(reply) (more bool)) error {
	path := Path(runDir)
	conn, err := unixsock.Dial(ctx, network, path)
	switch {
	case unixsock.Absent(err):
		return fmt.Errorf("%w: nothing listens on %s", ErrNoAgent, path)
	case errors.Is(err, fs.ErrPermission):
		return denied(path)
	case err != nil:
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	// A server that refuses may hang up before the write, and its answer says more.
	_ = writeLine(conn, call{Version: version, Request: request})
	const patience = submitTimeout + ioTimeout
	replies := json.NewDecoder(conn)
	for {
		_ = conn.SetReadDeadline(time.Now().Add(patience))
		var r reply
		switch err := replies.Decode(&r); {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
			return ErrGone
		case errors.Is(err, os.ErrDeadlineExceeded):
			return fmt.Errorf("the agent on %s has not answered in %s", path, patience)
		case err != nil:
			return fmt.Errorf("the answer on %s: %w", path, err)
		case r.Denied:
			return denied(path)
		case r.Error != "":
			return errors.New(phrase.Line(r.Error))
		case r.Status == nil && request == nil:
			return fmt.Errorf("the answer on %s has no status", path)
		}
		if more := take(r); !more {
			return nil
		}
	}
}

func denied(path string) error {
	return fmt.Errorf("%s: %w: only root and the agent's own user may talk to the agent; try sudo", path, fs.ErrPermission)
}
