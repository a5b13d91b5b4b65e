package device

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/filewatch"
	"github.com/zedkube/zedkube/internal/host/httpclient"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
)

// source is a file or a URL.
type source struct {
	where string // safe to show
	read  func(context.Context) (model.Device, error)
}

func newSource(users trust.Users, cfg config.DeviceConfig) source {
	if cfg.URL != "" {
		f := &fetcher{cfg: cfg, timeout: fetchTimeout}
		return source{redact(cfg.URL), f.fetch}
	}
	return source{cfg.File, func(context.Context) (model.Device, error) { return readFile(users, cfg.File) }}
}

func readFile(users trust.Users, path string) (model.Device, error) {
	data, err := users.Read(path, maxSize)
	if bad, ok := errors.AsType[*fs.PathError](err); ok {
		return model.Device{}, bad.Err // the caller names the file
	}
	return Parse(data)
}

// Read reads the device config once. If none is configured, the Device is zero.
func Read(ctx context.Context, users trust.Users, cfg config.DeviceConfig) (model.Device, error) {
	if cfg.File == "" && cfg.URL == "" {
		return model.Device{}, nil
	}
	s := newSource(users, cfg)
	d, err := s.read(ctx)
	if err != nil {
		return model.Device{}, fmt.Errorf("%s: %w", s.where, err)
	}
	return d, nil
}

// Watch calls report after the first attempt to read the device config, and then
// on each change, until ctx ends. On a fault it reports the last good Device
// with Problem set. If no config is configured, it reports the zero Device once.
func Watch(ctx context.Context, users trust.Users, cfg config.DeviceConfig, report func(model.Device)) error {
	switch {
	case cfg.URL != "":
		readLoop(ctx, users, cfg, nil, report)
		return nil
	case cfg.File == "":
		report(model.Device{})
		<-ctx.Done()
		return nil
	}
	changed := make(chan struct{}, 1)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return filewatch.Watch(ctx, []string{cfg.File}, func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	})
	readLoop(ctx, users, cfg, changed, report)
	return group.Wait()
}

// readLoop reads on each signal from changed or, if that is nil, at the interval.
// A fault is always tried again, since it can end without an event on the file.
func readLoop(ctx context.Context, users trust.Users, cfg config.DeviceConfig, changed <-chan struct{}, report func(model.Device)) {
	s := newSource(users, cfg)
	interval := time.Duration(cfg.Interval)
	var good model.Device
	last := model.Device{Pending: true}
	retry := RetryBackoff(interval)
	for {
		d, err := s.read(ctx)
		if ctx.Err() != nil {
			return
		}
		var again <-chan time.Time
		if err != nil {
			d = good
			d.Problem = &model.Problem{Source: "device", Where: s.where, Message: plain.Line(err.Error())}
			if refusal, ok := errors.AsType[*trust.Refusal](err); ok {
				d.Problem.Remedy = refusal.Remedy
			}
			again = time.After(retry.Step())
		} else {
			good = d
			retry = RetryBackoff(interval)
			if changed == nil {
				again = time.After(wait.Jitter(interval/2, 1))
			}
		}
		if !reflect.DeepEqual(d, last) {
			last = d
			report(d)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-again:
		}
	}
}

// RetryBackoff starts short, for a network that is just coming up, and doubles
// up to five intervals. The jitter, which may double each delay, keeps a fleet
// that lost power together from asking together.
func RetryBackoff(interval time.Duration) wait.Backoff {
	return wait.Backoff{Duration: min(interval/2, time.Second), Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: 5 * interval / 2}
}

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
