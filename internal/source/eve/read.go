package eve

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

// read returns a topic's value, if it has one. It prefers the socket to the file,
// which a publisher can fail to write. A problem means that there may be a value
// which cannot be seen.
func read[T any](ctx context.Context, sub *subscriber, t pubsub.Topic, limit int64, parse func([]byte) (T, error)) (*T, *model.Problem) {
	where := socketPath(t)
	data, err := sub.fromSocket(ctx, t)
	var socketProblem *model.Problem
	if err != nil {
		socketProblem = problem(where, err)
	}
	if err != nil || data == nil {
		where = filePath(t)
		data, err = textfile.Read(where, limit)
		if absent(err) {
			return nil, socketProblem
		}
		if err != nil {
			return nil, problem(where, err)
		}
	}
	value, err := parse(data)
	if err != nil {
		return nil, problem(where, err)
	}
	return &value, socketProblem
}

// absent reports whether err means that nothing is at a path.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func problem(where string, err error) *model.Problem {
	if inner, ok := errors.AsType[*fs.PathError](err); ok && inner.Path == where {
		err = inner.Err
	}
	return &model.Problem{Where: plain.Line(where), Message: plain.Line(err.Error())}
}
