package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/httpclient"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
)

// plainName is a file name that is safe in a script that forgets its quotes.
var plainName = regexp.MustCompile(`^[[:alnum:]][[:alnum:]._+-]{0,199}$`)

// downloader brings one image from its servers into its folder.
type downloader struct {
	image        model.Image
	folder       *folder
	part         *partial
	client       *httpclient.Client
	limiter      *rate.Limiter
	stallTimeout time.Duration
	report       func(Progress)
}

// download tries the URLs in order, and returns the path of the verified image.
func download(ctx context.Context, cfg config.Images, image model.Image, urls []*url.URL, folder *folder, report func(Progress)) (string, error) {
	client, err := newClient(cfg)
	if err != nil {
		return "", err
	}
	part, err := openPartial(folder.dir, int64(cfg.KeepFreePercent))
	if err != nil {
		return "", err
	}
	defer part.close()
	d := &downloader{
		image: image, folder: folder, part: part, client: client, report: report,
		limiter: newLimiter(int64(cfg.RateLimit)), stallTimeout: time.Duration(cfg.StallTimeout),
	}
	var failed failures
	for _, u := range urls {
		err := d.from(ctx, u)
		if err == nil {
			return d.finish(u)
		}
		if _, local := errors.AsType[diskError](err); local || ctx.Err() != nil {
			return "", err
		}
		failed = append(failed, fmt.Errorf("%s: %w", httpclient.Redact(u), err))
	}
	return "", failed
}

// from fills the partial file from one URL, and verifies it.
//
// A file that was put together from pieces can be wrong although the server's is right:
// the server's has changed meanwhile, or a power cut has spoilt ours. It gets a second try.
func (d *downloader) from(ctx context.Context, u *url.URL) error {
	if u.Scheme != "https" && model.HasSecret(u.String()) {
		return errSecretOverHTTP
	}
	strikes := d.folder.strikes(u)
	if strikes.count() >= maxStrikes {
		return fmt.Errorf("%w, at an earlier try", ErrWrongSum)
	}
	for {
		inOnePiece, err := d.fill(ctx, u)
		if err != nil {
			return err
		}
		wrong := d.verify(ctx)
		if !errors.Is(wrong, ErrWrongSum) {
			return wrong
		}
		if err := d.part.discard(); err != nil {
			return err
		}
		count := strikes.count() + 1
		if inOnePiece {
			count = maxStrikes
		}
		if err := strikes.set(count); err != nil {
			return err
		}
		if count >= maxStrikes {
			return wrong
		}
	}
}

// fill asks for the rest of the file again after each cut, as long as each request
// gets further than all before it. inOnePiece is set if one answer of a stated length brought it all.
func (d *downloader) fill(ctx context.Context, u *url.URL) (inOnePiece bool, err error) {
	for {
		furthest := d.part.size
		t := transfer{downloader: d}
		err := t.run(ctx, u)
		if err == nil {
			return t.start == 0 && d.part.total > 0, nil
		}
		if !Retryable(err) || d.part.size <= furthest || ctx.Err() != nil {
			return false, err
		}
	}
}

// verify reads the file back, so the sum is that of what an updater will read.
func (d *downloader) verify(ctx context.Context) error {
	d.report(Progress{Bytes: d.part.size, Total: d.part.size})
	if err := d.part.flush(); err != nil {
		return err
	}
	sum, size, err := hashFile(ctx, d.part.file.Name())
	if err != nil {
		return diskError{err}
	}
	if sum != d.image.SHA256 {
		return fmt.Errorf("%w: the file, of %s, has %s, and the order names %s", ErrWrongSum, phrase.Bytes(size), sum, d.image.SHA256)
	}
	return nil
}

// finish gives the image the name that it has on the server, since updaters go by its ending.
// If a power cut undoes that, the next Fetch finds a complete partial file.
func (d *downloader) finish(u *url.URL) (string, error) {
	name := path.Base(u.Path)
	if !plainName.MatchString(name) {
		name = "image" + path.Ext(name)
	}
	if !plainName.MatchString(name) {
		name = "image"
	}
	target := filepath.Join(d.folder.dir, name)
	if err := os.Rename(d.part.file.Name(), target); err != nil {
		return "", err
	}
	return target, nil
}

const (
	bufferSize     = 64 << 10
	reportInterval = time.Second
)

var contentRange = regexp.MustCompile(`^bytes (\d{1,18})-\d+/(\d{1,18}|\*)$`)

// transfer is one request, which adds to the partial file.
type transfer struct {
	*downloader
	// watchdog ends the request. It runs only while the transfer waits for the
	// server, and not while it waits for the disk or the rate limit.
	watchdog *time.Timer
	start    int64 // where in the file the answer starts
}

// run returns nil once the partial file is as long as the server's.
func (t *transfer) run(ctx context.Context, u *url.URL) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t.watchdog = time.AfterFunc(t.stallTimeout, func() {
		cancel(fmt.Errorf("the server has sent nothing for %s", t.stallTimeout))
	})
	defer t.watchdog.Stop()

	response, err := t.request(ctx, u)
	if err != nil {
		return networkError(err)
	}
	defer func() { _ = response.Body.Close() }()
	t.watchdog.Stop()
	if response.StatusCode == http.StatusRequestedRangeNotSatisfiable && t.part.size > 0 {
		t.start = t.part.size // the server has no more
		return nil
	}
	if err := t.accept(response); err != nil {
		return err
	}
	return t.receive(ctx, response.Body)
}

func (t *transfer) request(ctx context.Context, u *url.URL) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, t.client.Explain(err)
	}
	request.Header.Set("Accept-Encoding", "identity") // the sum and the ranges are those of the file as it is stored
	if t.part.size > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", t.part.size))
	}
	return t.client.Do(request)
}

// accept reads an answer's header, and makes the partial file ready for its body.
func (t *transfer) accept(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusOK: // the whole file, also from a server that ignores Range
		t.part.total = max(response.ContentLength, 0)
	case http.StatusPartialContent:
		parts := contentRange.FindStringSubmatch(response.Header.Get("Content-Range"))
		if parts == nil || parts[1] != strconv.FormatInt(t.part.size, 10) {
			if err := t.part.discard(); err != nil { // so that the next request needs no range
				return err
			}
			return retryable{errors.New("the server sent another part of the file than was asked for")}
		}
		t.start = t.part.size
		t.part.total, _ = strconv.ParseInt(parts[2], 10, 64) // "*" gives 0
	default:
		return statusError(response.StatusCode)
	}
	if err := t.checkSize(t.part.total); err != nil {
		return err
	}
	if t.start == 0 {
		if err := t.part.discard(); err != nil {
			return err
		}
	}
	return t.part.checkRoom()
}

func (t *transfer) checkSize(size int64) error {
	if limit := t.image.MaxBytes; limit > 0 && size > limit {
		return fmt.Errorf("the file is larger than the %d bytes that the image may have", limit)
	}
	return nil
}

// receive copies the body to the partial file.
func (t *transfer) receive(ctx context.Context, body io.Reader) error {
	reports := rate.Sometimes{Interval: reportInterval}
	report := func() { t.report(Progress{Bytes: t.part.size, Total: t.part.total}) }
	buffer := make([]byte, t.limiter.Burst())
	for {
		reports.Do(report)
		t.watchdog.Reset(t.stallTimeout)
		n, readErr := body.Read(buffer)
		t.watchdog.Stop()
		if err := t.checkSize(t.part.size + int64(n)); err != nil {
			return err
		}
		if err := t.part.append(buffer[:n]); err != nil {
			return err
		}
		// Limiter.WaitN would fail ahead of the context's deadline.
		if delay := t.limiter.ReserveN(time.Now(), n).Delay(); delay > 0 {
			host.Sleep(ctx, delay)
		}
		switch {
		case readErr == nil:
		case errors.Is(readErr, io.EOF) && t.part.size >= t.part.total:
			return nil
		case errors.Is(readErr, io.EOF), errors.Is(readErr, io.ErrUnexpectedEOF):
			return retryable{errors.New("the connection ended before the file did")}
		default:
			return networkError(t.client.Explain(readErr))
		}
	}
}

// newLimiter returns a limiter whose burst, the size of one read, takes no more than a second.
func newLimiter(bytesPerSecond int64) *rate.Limiter {
	if bytesPerSecond == 0 {
		return rate.NewLimiter(rate.Inf, bufferSize)
	}
	return rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(bytesPerSecond, bufferSize)))
}
