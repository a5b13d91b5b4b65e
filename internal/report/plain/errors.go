package plain

import (
	"errors"
	"io/fs"
	"net/url"
	"strings"
	"syscall"
)

// WithoutURL returns the cause of an HTTP client's error. The error itself quotes
// the URL, which may hold a password or a token. Any other error is returned as it is.
func WithoutURL(err error) error {
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	if strings.Contains(failed.Err.Error(), "Location header") { // the cause quotes that URL too
		return errors.New("a redirect has no valid Location")
	}
	return failed.Err
}

// PathError names path, and of err only the system's error number if it has one.
// It leaves out any temporary name that stood in for path, so that the same fault
// gives the same message each time.
func PathError(op, path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
