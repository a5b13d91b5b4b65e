package image

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/pemfile"
	"github.com/zedkube/zedkube/internal/report/plain"
)

const maxRedirects = 10

var errRedirectLoop = errors.New("it redirects too many times")

func newClient(cfg config.Images) (*http.Client, error) {
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
		DisableCompression:     true, // the sum and the ranges are those of the file as it is stored
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 64 << 10,
	}
	if cfg.CAFile != "" {
		roots, err := pemfile.Roots(cfg.CAFile)
		if err != nil {
			return nil, fmt.Errorf("images.caFile: %w", err)
		}
		transport.TLSClientConfig.RootCAs = roots
	}
	checkRedirect := func(next *http.Request, via []*http.Request) error {
		if !allows(cfg.Sources, next.URL) {
			// Some networks sign the path, so it is not shown.
			return fmt.Errorf("it redirects to an address on %.200s, and %w", plain.Line(origin(next.URL)), ErrNotAllowed)
		}
		if len(via) > maxRedirects {
			return errRedirectLoop
		}
		next.Header.Del("Referer") // it holds the query
		return nil
	}
	return &http.Client{Transport: authorizer{cfg.Sources, transport}, CheckRedirect: checkRedirect}, nil
}

// networkError makes an error of the HTTP client fit to show, and marks it retryable unless waiting cannot help.
func networkError(err error) error {
	err = plain.WithoutURL(err)
	if errors.Is(err, ErrNotAllowed) || errors.Is(err, errRedirectLoop) || errors.Is(err, http.ErrSchemeMismatch) {
		return err
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		failed.Source = nil // a new port each time would make one fault look like many
	}
	// The client quotes an answer that it cannot read, and that may repeat the URL.
	message, _, _ := strings.Cut(err.Error(), ` "`)
	shown := fmt.Errorf("%.300s", plain.Line(message))
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w; images.caFile must hold the server's authority", shown)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	invalid, ok := errors.AsType[x509.CertificateInvalidError](err)
	outOfDate := ok && invalid.Reason == x509.Expired // the node's clock may not have been set yet
	if untrusted && !outOfDate {
		return shown
	}
	return retryable{shown}
}

// statusError leaves out the server's own words, which may repeat the URL.
func statusError(code int) error {
	err := fmt.Errorf("the server answered %d %s", code, http.StatusText(code))
	if code == http.StatusUnauthorized {
		return fmt.Errorf("%w; check the credentialsFile of its entry in images.sources", err)
	}
	if code >= http.StatusInternalServerError || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests {
		return retryable{err}
	}
	return err
}
