package plain

import (
	"errors"
	"net/url"
	"strings"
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
