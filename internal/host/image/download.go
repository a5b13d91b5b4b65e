package image

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/time/rate"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/httpclient"
	"github.com/zedkube/zedkube/internal/model"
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
		return fmt.Errorf("%w: the file, of %s, has %s, and the order names %s", ErrWrongSum, formatSize(size), sum, d.image.SHA256)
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
