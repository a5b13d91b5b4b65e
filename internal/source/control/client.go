package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/zedkube/zedkube/internal/host/unixsock"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
	"github.com/zedkube/zedkube/pkg/drainstatus"
)

// Send returns once the agent has recorded the command, or says why it has not.
// Of a request, only what an operator can choose counts. A cancellation backs out
// of every request. After ErrGone the command may or may not have been recorded.
func Send(ctx context.Context, runDir string, command model.Command) error {
	r := command.Request
	c := call{
		Verb: verbRequest, Operation: r.Operation, Detail: r.Detail, Overrides: r.Overrides, Purpose: r.Purpose, Deadline: r.Deadline,
		UpdateTo: r.Version, ImageURL: r.ImageURL, ImageSHA256: r.ImageSHA256,
	}
	switch {
	case command.Cancel:
		c = call{Verb: verbCancel, Detail: r.Detail}
	case command.Retry:
		c = call{Verb: verbRetry}
	case command.GiveBack:
		c = call{Verb: verbGiveBack, Detail: r.Detail}
	}
	return exchange(ctx, runDir, c, func(reply) bool { return false })
}

// Status returns the agent's status.
func Status(ctx context.Context, runDir string) (status drainstatus.DrainStatus, err error) {
	err = exchange(ctx, runDir, call{Verb: verbStatus}, func(r reply) bool {
		status = *r.Status
		return false
	})
	return status, err
}

// Follow calls show with the status, and again after changes, until show returns
// false. Changes in quick succession may arrive as one. It returns ErrGone if the
// agent ends first, and the context's error if that does.
func Follow(ctx context.Context, runDir string, show func(drainstatus.DrainStatus) (more bool)) error {
	return exchange(ctx, runDir, call{Verb: verbFollow}, func(r reply) bool { return show(*r.Status) })
}

// exchange makes one call, and hands over replies while take wants more.
func exchange(ctx context.Context, runDir string, c call, take func(reply) (more bool)) error {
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
	c.Version = c.neededVersion()
	_ = writeLine(conn, c)
	const patience = submitTimeout + ioTimeout
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	replies := newReader[reply](conn, maxReply)
	for {
		r, err := replies.next()
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
			return ErrGone
		case errors.Is(err, os.ErrDeadlineExceeded):
			return fmt.Errorf("the agent on %s has not answered in %s", path, patience)
		case err != nil:
			return fmt.Errorf("the answer on %s: %w", path, err)
		case r.Denied:
			return denied(path)
		case r.Error != "":
			return errors.New(plain.Line(r.Error))
		case r.Status == nil && (c.Verb == verbStatus || c.Verb == verbFollow):
			return fmt.Errorf("the answer on %s has no status", path)
		}
		if more := take(r); !more {
			return nil
		}
		_ = conn.SetReadDeadline(time.Time{})
	}
}

func denied(path string) error {
	return fmt.Errorf("%s: %w: only root and the agent's own user may talk to the agent; try sudo", path, fs.ErrPermission)
}
