// Package image downloads an update's image into the state directory, and verifies it.
//
// An image is known by its SHA-256 sum alone, so a download can go on from any
// server that has it. No error holds a URL's user, password or query.
package image

import (
	"context"
	"errors"
	"fmt"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
)

// Progress is how far a download has come.
type Progress struct {
	Bytes int64 // on the disk; it goes back if the download has to start again
	Total int64 // 0 while the size is not known
}

// Fetch returns the path of the image, once the file there has the image's sum.
// It goes on from what an earlier call has left, needs no server for an image that
// is already there, and first removes every other image.
//
// Fetch works for as long as it gets further. If it fails, Retryable says whether
// to call it again. Calls for one stateDir take turns.
//
// report may be nil. It is called from Fetch's goroutine: when a server has answered,
// about once a second while bytes arrive, and when the last has arrived.
func Fetch(ctx context.Context, cfg config.Images, stateDir string, image model.Image, report func(Progress)) (path string, err error) {
	urls, err := allowedURLs(cfg, image)
	if err != nil {
		return "", err
	}
	if report == nil {
		report = func(Progress) {}
	}
	folder, err := openFolder(ctx, stateDir, image.SHA256)
	if err != nil {
		return "", classify(ctx, err)
	}
	defer folder.close()

	path, size, err := folder.finished(ctx)
	if err != nil {
		return "", classify(ctx, err)
	}
	if path != "" {
		report(Progress{Bytes: size, Total: size})
		return path, nil
	}
	path, err = download(ctx, cfg, image, urls, folder, report)
	err = classify(ctx, err)
	if !Retryable(err) {
		folder.clearStrikes() // whoever orders the image again may have corrected the server
	}
	if errors.Is(err, ErrNoSpace) {
		folder.remove() // the node's workloads need the room more
	}
	return path, err
}

// Check returns the error that Fetch would give before it asks any server.
func Check(cfg config.Images, image model.Image) error {
	_, err := allowedURLs(cfg, image)
	return err
}

// checkImage refuses an image that no configuration would let the node fetch.
func checkImage(image model.Image) error {
	switch {
	case image.Problem != "":
		return errors.New(plain.Line(image.Problem))
	case len(image.URLs) == 0:
		return errors.New("the image has no URL")
	case !isSum(image.SHA256):
		return fmt.Errorf("the image's SHA-256 sum, %.70q, is not 64 lower-case hexadecimal digits", image.SHA256)
	}
	return nil
}
