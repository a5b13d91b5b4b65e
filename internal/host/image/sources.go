package image

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

// Redact returns an image's URL without the parts that carry secrets: the user, the
// password, the query and the fragment.
func Redact(address string) string {
	u, err := parseURL(address)
	if err != nil {
		return "(not a valid URL)"
	}
	return redact(u)
}

func redact(u *url.URL) string {
	return fmt.Sprintf("%.200s", &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path})
}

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
		switch {
		case err != nil:
			refusals = append(refusals, err)
		case len(cfg.Sources) == 0:
			refusals = append(refusals, fmt.Errorf("%s: %w, since that list is empty", redact(u), ErrNotAllowed))
		case climbs(u.Path):
			refusals = append(refusals, fmt.Errorf(`%s: %w, since its path has ".."`, redact(u), ErrNotAllowed))
		case !allows(cfg.Sources, u):
			refusals = append(refusals, fmt.Errorf("%s: %w", redact(u), ErrNotAllowed))
		default:
			urls = append(urls, u)
		}
	}
	if len(urls) == 0 {
		return nil, refusals
	}
	return urls, nil
}

// allows says whether u is one of the sources, or lies below one.
func allows(sources []config.ImageSource, u *url.URL) bool {
	_, found := sourceOf(sources, u)
	return found
}

// sourceOf returns the source that allows u. Of several, it is the one with the longest path.
func sourceOf(sources []config.ImageSource, u *url.URL) (nearest config.ImageSource, found bool) {
	if climbs(u.Path) {
		return nearest, false
	}
	longest := ""
	for _, entry := range sources {
		source, err := parseURL(entry.URL)
		if err != nil || origin(source) != origin(u) {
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

// origin spells a URL's scheme, host and port in one way.
func origin(u *url.URL) string {
	standardPort := "80"
	if u.Scheme == "https" {
		standardPort = "443"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), standardPort))
}
