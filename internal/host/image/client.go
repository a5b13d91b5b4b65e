package image

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/httpclient"
)

const maxRedirects = 10

func newClient(cfg config.Images) (*httpclient.Client, error) {
	client, err := httpclient.New(httpclient.Options{
		CAFile:       cfg.CAFile,
		MaxRedirects: maxRedirects,
		CheckRedirect: func(_, to *url.URL) error {
			if _, allowed := sourceOf(cfg.Sources, to); allowed {
				return nil
			}
			// Some networks sign the path, so it is not shown.
			return fmt.Errorf("it redirects to an address on %.200s, and %w", httpclient.Origin(to), ErrNotAllowed)
		},
		Authorization: func(u *url.URL) (string, error) {
			if source, _ := sourceOf(cfg.Sources, u); source.CredentialsFile != "" && u.Scheme == "https" {
				return Authorization(source.CredentialsFile)
			}
			return "", nil
		},
	})
	if err != nil {
		return nil, fmt.Errorf("images.%w", err)
	}
	return client, nil
}

// networkError marks an error of the HTTP client retryable, unless waiting cannot help.
func networkError(err error) error {
	if errors.Is(err, ErrNotAllowed) || errors.Is(err, httpclient.ErrRedirectLoop) || errors.Is(err, http.ErrSchemeMismatch) {
		return err
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w; images.caFile must hold the server's authority", err)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	invalid, ok := errors.AsType[x509.CertificateInvalidError](err)
	outOfDate := ok && invalid.Reason == x509.Expired // the node's clock may not have been set yet
	if untrusted && !outOfDate {
		return err
	}
	return retryable{err}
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
