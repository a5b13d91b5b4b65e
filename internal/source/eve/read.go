package eve

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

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
	return model.Problem{Source: source, Where: plain.Line(f.where), Message: plain.Line(err.Error())}
}
