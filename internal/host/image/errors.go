package image

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// Causes that a caller can tell apart with errors.Is. None of them is retryable.
var (
	ErrNotAllowed = errors.New("images.sources does not allow it")
	ErrWrongSum   = errors.New("wrong SHA-256 sum")
	ErrNoSpace    = errors.New("not enough free space")
)

// Retryable says whether Fetch's error may pass by itself, as an outage does. So does
// the end of Fetch's context. After such an error, the next Fetch resumes the download.
func Retryable(err error) bool {
	_, ok := errors.AsType[retryable](err)
	return ok
}

type retryable struct{ error }

func (r retryable) Unwrap() error { return r.error }

// diskError is a fault of the node's own, which no other server would cure.
type diskError struct{ error }

func (d diskError) Unwrap() error { return d.error }

// classify gives the end of ctx and a full disk one form each, wherever they were met.
func classify(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return retryable{ctx.Err()}
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: %w", ErrNoSpace, err)
	}
	return err
}

// failures are the errors of an image's URLs, on one line. They are retryable if any one is.
type failures []error

func (f failures) Unwrap() []error { return f }

func (f failures) Error() string {
	messages := make([]string, len(f))
	for i, err := range f {
		messages[i] = err.Error()
	}
	return strings.Join(messages, "; ")
}
