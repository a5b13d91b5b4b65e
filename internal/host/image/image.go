// Package image downloads an update's image into the state directory, and verifies it.
//
// An image is known by its SHA-256 sum alone, so a download can go on from any
// server that has it. No error holds a URL's user, password or query.
package image

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
)

// Progress is how far a download has come.
type Progress struct {
	Bytes int64 // on the disk; it goes back if the download has to start again
	Total int64 // 0 while the size is not known
}

// Fetch returns the path of the image, once the file there has the image's sum.
// It goes on from what an earlier call has left, needs no server for an image that
// is already there, and first removes every other image.
//
// Fetch works for as long as it gets further. If it fails, Retryable says whether
// to call it again. Calls for one stateDir take turns.
//
// report is called from Fetch's goroutine: when a server has answered,
// about once a second while bytes arrive, and when the last has arrived.
func Fetch(ctx context.Context, cfg config.Images, stateDir string, image model.Image, report func(Progress)) (path string, err error) {
	urls, err := allowedURLs(cfg, image)
	if err != nil {
		return "", err
	}
	folder, err := openFolder(ctx, stateDir, image.SHA256)
	if err != nil {
		return "", classify(ctx, err)
	}
	defer folder.close()

	path, size, err := folder.finished(ctx)
	if err != nil {
		return "", classify(ctx, err)
	}
	if path != "" {
		report(Progress{Bytes: size, Total: size})
		return path, nil
	}
	path, err = download(ctx, cfg, image, urls, folder, report)
	err = classify(ctx, err)
	if !Retryable(err) {
		folder.clearStrikes() // whoever orders the image again may have corrected the server
	}
	if errors.Is(err, ErrNoSpace) {
		folder.remove() // the node's workloads need the room more
	}
	return path, err
}

// checkImage refuses an image that no configuration would let the node fetch.
func checkImage(image model.Image) error {
	switch {
	case image.Problem != "":
		return errors.New(phrase.Line(image.Problem))
	case len(image.URLs) == 0:
		return errors.New("the image has no URL")
	case !isSum(image.SHA256):
		return fmt.Errorf("the image's SHA-256 sum, %.70q, is not 64 lower-case hexadecimal digits", image.SHA256)
	}
	return nil
}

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
