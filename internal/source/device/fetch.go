package device

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	fetchTimeout = 30 * time.Second
	maxRedirects = 5
)

// fetcher asks the controller. None of its errors holds a URL's user or query.
type fetcher struct {
	cfg     config.DeviceConfig
	timeout time.Duration
	// etag belongs to good, so that a bad body is never confirmed as unchanged.
	etag string
	good model.Device
}

func (f *fetcher) fetch(ctx context.Context) (model.Device, error) {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	d, err := f.ask(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return d, fmt.Errorf("no complete answer within %s", f.timeout)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		failed.Source = nil // a new port each time would make one fault look like many
	}
	return d, err
}

func (f *fetcher) ask(ctx context.Context) (model.Device, error) {
	response, err := f.get(ctx)
	if err != nil {
		return model.Device{}, err
	}
	defer func() { _ = response.Body.Close() }()
	switch code := response.StatusCode; {
	case code == http.StatusNotModified && f.etag != "":
		return f.good, nil
	case code != http.StatusOK:
		return model.Device{}, fmt.Errorf("the server answered %d %s", code, http.StatusText(code))
	}
	body, err := textfile.ReadAll(response.Body, maxSize)
	if err != nil {
		return model.Device{}, fmt.Errorf("the body: %w", err)
	}
	if string(bytes.Join(bytes.Fields(body[:min(len(body), 64)]), nil)) == "{}" {
		return model.Device{}, errors.New("the body is an empty object")
	}
	d, err := Parse(body)
	if err != nil {
		return model.Device{}, fmt.Errorf("the body: %w", err)
	}
	f.good, f.etag = d, response.Header.Get("ETag")
	return d, nil
}

// get follows redirects itself. http.Client would show the client certificate to
// every host, the token to subdomains and other ports, and the query in Referer.
func (f *fetcher) get(ctx context.Context) (*http.Response, error) {
	at, err := url.Parse(f.cfg.URL)
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	if at.Scheme != "https" && !f.cfg.AllowHTTP {
		return nil, errors.New("a URL that is not https:// needs allowHTTP")
	}
	id, err := loadIdentity(f.cfg, at.User)
	if err != nil {
		return nil, err
	}
	for range maxRedirects + 1 {
		response, err := f.send(ctx, at, id)
		if err != nil || !isRedirect(response.StatusCode) {
			return response, err
		}
		_ = response.Body.Close()
		next, err := response.Location()
		switch {
		case err != nil:
			return nil, errors.New("a redirect has no valid Location")
		case next.Scheme != "https" && next.Scheme != at.Scheme:
			return nil, fmt.Errorf("refused a redirect from %s to %.20s", at.Scheme, next.Scheme)
		case origin(next) != origin(at):
			id = identity{roots: id.roots}
		}
		at = next
	}
	return nil, fmt.Errorf("more than %d redirects", maxRedirects)
}

func (f *fetcher) send(ctx context.Context, at *url.URL, id identity) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, at.String(), nil)
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	request.Header.Set("User-Agent", "zedkube")
	request.Header.Set("Accept", "application/json, application/x-proto-binary, */*;q=0.1")
	if f.etag != "" {
		request.Header.Set("If-None-Match", f.etag)
	}
	if id.authorization != "" {
		request.Header.Set("Authorization", id.authorization)
	}
	// A kept connection would go on using a certificate that has been replaced.
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        id.tls(),
		TLSHandshakeTimeout:    f.timeout,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 64 << 10,
	}
	return transport.RoundTrip(request)
}

func isRedirect(code int) bool {
	switch code {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return false
}

func origin(u *url.URL) string {
	host := strings.ToLower(u.Host)
	if u.Scheme == "https" {
		return "https://" + strings.TrimSuffix(host, ":443")
	}
	return u.Scheme + "://" + strings.TrimSuffix(host, ":80")
}

// redact drops the parts of a URL that carry secrets: the user and the query.
func redact(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "deviceConfig.url"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
