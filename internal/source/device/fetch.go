package device

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/httpclient"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	fetchTimeout = 30 * time.Second
	maxRedirects = 5
	maxTokenSize = 1 << 20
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
	answer, err := f.get(ctx)
	switch {
	case err != nil:
		return model.Device{}, err
	case answer.Status == http.StatusNotModified && f.etag != "":
		return f.good, nil
	case answer.Status != http.StatusOK:
		return model.Device{}, fmt.Errorf("the server answered %d %s", answer.Status, http.StatusText(answer.Status))
	}
	body := answer.Body
	if string(bytes.Join(bytes.Fields(body[:min(len(body), 64)]), nil)) == "{}" {
		return model.Device{}, errors.New("the body is an empty object")
	}
	d, err := Parse(body)
	if err != nil {
		return model.Device{}, fmt.Errorf("the body: %w", err)
	}
	f.good = d
	f.etag = answer.Header.Get("ETag")
	return d, nil
}

// get reads the credentials anew each time, so that a rotated file takes effect.
func (f *fetcher) get(ctx context.Context) (httpclient.Answer, error) {
	client, err := httpclient.New(httpclient.Options{
		CAFile: f.cfg.CAFile, CertFile: f.cfg.CertFile, KeyFile: f.cfg.KeyFile,
		Timeout: f.timeout, MaxRedirects: maxRedirects, CheckRedirect: refuseDowngrade,
	})
	if err != nil {
		return httpclient.Answer{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.cfg.URL, nil)
	if err != nil {
		return httpclient.Answer{}, client.Explain(err)
	}
	if f.cfg.TokenFile != "" {
		token, err := loadToken(f.cfg.TokenFile)
		if err != nil {
			return httpclient.Answer{}, fmt.Errorf("tokenFile: %w", err)
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	request.Header.Set("Accept", "application/json, application/x-proto-binary, */*;q=0.1")
	if f.etag != "" {
		request.Header.Set("If-None-Match", f.etag)
	}
	return client.Fetch(request, maxSize)
}

func refuseDowngrade(from, to *url.URL) error {
	if to.Scheme != "https" && to.Scheme != from.Scheme {
		return fmt.Errorf("refused a redirect from %s to %.20s", from.Scheme, to.Scheme)
	}
	return nil
}

func loadToken(path string) (string, error) {
	data, err := textfile.ReadText(path, maxTokenSize)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(data))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold the token alone, as one word of ASCII", path)
	}
	return token, nil
}

// redact drops the parts of a URL that carry secrets: the user and the query.
func redact(address string) string {
	u, _ := url.Parse(address) // config.Parse has checked it
	return httpclient.Redact(u)
}
