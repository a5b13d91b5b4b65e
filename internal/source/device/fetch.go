package device

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
)

const fetchTimeout = 30 * time.Second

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
	d, err := f.download(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return d, fmt.Errorf("no complete answer within %s", f.timeout)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		failed.Source = nil // a new port each time would make one fault look like many
	}
	return d, err
}

func (f *fetcher) download(ctx context.Context) (model.Device, error) {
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
	f.good = d
	f.etag = response.Header.Get("ETag")
	return d, nil
}

func (f *fetcher) get(ctx context.Context) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.cfg.URL, nil)
	if err != nil {
		return nil, plain.WithoutURL(err)
	}
	transport, err := loadCredentials(f.cfg, request.URL.User)
	if err != nil {
		return nil, err
	}
	request.URL.User = nil // the transport decides who gets the password
	request.Header.Set("User-Agent", "zedkube")
	request.Header.Set("Accept", "application/json, application/x-proto-binary, */*;q=0.1")
	if f.etag != "" {
		request.Header.Set("If-None-Match", f.etag)
	}
	client := http.Client{Transport: transport, CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	return response, plain.WithoutURL(err)
}

// redact drops the parts of a URL that carry secrets: the user and the query.
func redact(address string) string {
	u, _ := url.Parse(address) // config.Parse has checked it
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
