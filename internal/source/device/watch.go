package device

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	"github.com/zedkube/zedkube/internal/phrase"
)

// reader reads the file or the URL. None of its errors holds a URL's user or query.
type reader struct {
	users   trust.Users
	cfg     config.DeviceConfig
	timeout time.Duration
	good    model.Device // the last that has parsed
	etag    string       // that of good, so that a bad body is never confirmed as unchanged
}

func (r *reader) read(ctx context.Context) (model.Device, error) {
	if r.cfg.URL != "" {
		return r.fetch(ctx)
	}
	return readFile(r.users, r.cfg.File)
}

// where is safe to show.
func (r *reader) where() string {
	if r.cfg.URL == "" {
		return r.cfg.File
	}
	u, _ := url.Parse(r.cfg.URL) // config.Parse has checked it
	return httpclient.Redact(u)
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
	r := reader{users: users, cfg: cfg, timeout: fetchTimeout}
	d, err := r.read(ctx)
	if err != nil {
		return model.Device{}, fmt.Errorf("%s: %w", r.where(), err)
	}
	return d, nil
}

// Watch calls report after the first attempt to read the device config, and then
// on each change, until ctx ends. On a fault it reports the last good Device
// with Problem set. If no config is configured, it reports the zero Device once.
func Watch(ctx context.Context, users trust.Users, cfg config.DeviceConfig, report func(model.Device)) error {
	if cfg.File == "" && cfg.URL == "" {
		report(model.Device{})
		<-ctx.Done()
		return nil
	}
	changed := filewatch.NewSignal()
	group, ctx := errgroup.WithContext(ctx)
	if cfg.URL == "" {
		group.Go(func() error { return filewatch.Watch(ctx, []string{cfg.File}, changed.Raise) })
	}
	r := reader{users: users, cfg: cfg, timeout: fetchTimeout}
	pace := Pace{Interval: time.Duration(cfg.Interval)}
	last := model.Device{Pending: true}
	for {
		d, err := r.read(ctx)
		if ctx.Err() != nil {
			return group.Wait()
		}
		if err == nil {
			r.good = d
		} else {
			d = r.good
			d.Problem = &model.Problem{Source: "device", Where: r.where(), Message: phrase.Line(err.Error())}
			if refusal, ok := errors.AsType[*trust.Refusal](err); ok {
				d.Problem.Remedy = refusal.Remedy
			}
		}
		if !reflect.DeepEqual(d, last) {
			last = d
			report(d)
		}
		again := time.After(pace.After(err))
		if err == nil && cfg.URL == "" { // only a fault can end without an event on the file
			again = nil
		}
		select {
		case <-ctx.Done():
			return group.Wait()
		case <-changed:
		case <-again:
		}
	}
}

// Pace spaces the reads of a device config. Its jitter keeps a fleet that lost power together from asking together.
type Pace struct {
	Interval time.Duration
	retry    time.Duration // half of the longest wait after the last read, if that has failed
}

// After returns the wait after a read. That after a fault starts short, for a
// network that is just coming up, and doubles up to five intervals.
func (p *Pace) After(err error) time.Duration {
	if err == nil {
		p.retry = 0
		return wait.Jitter(p.Interval/2, 1)
	}
	p.retry = min(cmp.Or(2*p.retry, min(p.Interval/2, time.Second)), 5*p.Interval/2)
	return wait.Jitter(p.retry, 1)
}

const (
	fetchTimeout = 30 * time.Second
	maxRedirects = 5
	maxTokenSize = 1 << 20
)

func (r *reader) fetch(ctx context.Context) (model.Device, error) {
	answer, err := r.get(ctx)
	switch {
	case err != nil:
		return model.Device{}, err
	case answer.Status == http.StatusNotModified && r.etag != "":
		return r.good, nil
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
	r.good = d
	r.etag = answer.Header.Get("ETag")
	return d, nil
}

// get reads the credentials anew each time, so that a rotated file takes effect.
func (r *reader) get(ctx context.Context) (httpclient.Answer, error) {
	client, err := httpclient.New(httpclient.Options{
		CAFile: r.cfg.CAFile, CertFile: r.cfg.CertFile, KeyFile: r.cfg.KeyFile,
		Timeout: r.timeout, MaxRedirects: maxRedirects, CheckRedirect: refuseDowngrade,
	})
	if err != nil {
		return httpclient.Answer{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.cfg.URL, nil)
	if err != nil {
		return httpclient.Answer{}, client.Explain(err)
	}
	if r.cfg.TokenFile != "" {
		token, err := loadToken(r.cfg.TokenFile)
		if err != nil {
			return httpclient.Answer{}, fmt.Errorf("tokenFile: %w", err)
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	request.Header.Set("Accept", "application/json, application/x-proto-binary, */*;q=0.1")
	if r.etag != "" {
		request.Header.Set("If-None-Match", r.etag)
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
