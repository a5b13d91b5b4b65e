package image

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/httpclient"
	"github.com/zedkube/zedkube/internal/model"
)

// parseURL does not return the parser's error, which quotes the URL.
func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the image's URL is not of the form https://host/path or http://host/path, with special characters percent-encoded")
	}
	return u, nil
}

// allowedURLs returns those of the image's URLs that the node may fetch. It fails if there is none.
func allowedURLs(cfg config.Images, image model.Image) ([]*url.URL, error) {
	if err := checkImage(image); err != nil {
		return nil, err
	}
	var urls []*url.URL
	var refusals failures
	for _, address := range image.URLs {
		u, err := parseURL(address)
		if err != nil {
			refusals = append(refusals, err)
			continue
		}
		switch _, allowed := sourceOf(cfg.Sources, u); {
		case len(cfg.Sources) == 0:
			refusals = append(refusals, fmt.Errorf("%s: %w, since that list is empty", httpclient.Redact(u), ErrNotAllowed))
		case climbs(u.Path):
			refusals = append(refusals, fmt.Errorf(`%s: %w, since its path has ".."`, httpclient.Redact(u), ErrNotAllowed))
		case !allowed:
			refusals = append(refusals, fmt.Errorf("%s: %w", httpclient.Redact(u), ErrNotAllowed))
		default:
			urls = append(urls, u)
		}
	}
	if len(urls) == 0 {
		return nil, refusals
	}
	return urls, nil
}

// sourceOf returns the source at or below which u lies. Of several, it is the one with the longest path.
func sourceOf(sources []config.ImageSource, u *url.URL) (nearest config.ImageSource, found bool) {
	if climbs(u.Path) {
		return nearest, false
	}
	longest := ""
	for _, entry := range sources {
		source, err := parseURL(entry.URL)
		if err != nil || httpclient.Origin(source) != httpclient.Origin(u) {
			continue
		}
		if folder := strings.TrimSuffix(source.Path, "/") + "/"; strings.HasPrefix(u.Path+"/", folder) && len(folder) > len(longest) {
			nearest, longest = entry, folder
		}
	}
	return nearest, longest != ""
}

// climbs says whether some server would read a part of the path as "..". Those on
// Windows take a backslash for a slash, and Java's drop what follows a semicolon.
func climbs(path string) bool {
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' || r == ';' })
	return slices.Contains(parts, "..")
}
