package image

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/httpclient"
	"github.com/zedkube/zedkube/internal/host/textfile"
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

const maxRedirects = 10

func newClient(cfg config.Images) (*httpclient.Client, error) {
	client, err := httpclient.New(httpclient.Options{
		CAFile:       cfg.CAFile,
		MaxRedirects: maxRedirects,
		CheckRedirect: func(_, to *url.URL) error {
			if _, allowed := sourceOf(cfg.Sources, to); allowed {
				return nil
			}
			// Some networks sign the path, so it is not shown.
			return fmt.Errorf("it redirects to an address on %.200s, and %w", httpclient.Origin(to), ErrNotAllowed)
		},
		Authorization: func(u *url.URL) (string, error) {
			if source, _ := sourceOf(cfg.Sources, u); source.CredentialsFile != "" && u.Scheme == "https" {
				return Authorization(source.CredentialsFile)
			}
			return "", nil
		},
	})
	if err != nil {
		return nil, fmt.Errorf("images.%w", err)
	}
	return client, nil
}

// networkError marks an error of the HTTP client retryable, unless waiting cannot help.
func networkError(err error) error {
	if errors.Is(err, ErrNotAllowed) || errors.Is(err, httpclient.ErrRedirectLoop) || errors.Is(err, http.ErrSchemeMismatch) {
		return err
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w; images.caFile must hold the server's authority", err)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	invalid, ok := errors.AsType[x509.CertificateInvalidError](err)
	outOfDate := ok && invalid.Reason == x509.Expired // the node's clock may not have been set yet
	if untrusted && !outOfDate {
		return err
	}
	return retryable{err}
}

// statusError leaves out the server's own words, which may repeat the URL.
func statusError(code int) error {
	err := fmt.Errorf("the server answered %d %s", code, http.StatusText(code))
	if code == http.StatusUnauthorized {
		return fmt.Errorf("%w; check the credentialsFile of its entry in images.sources", err)
	}
	if code >= http.StatusInternalServerError || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests {
		return retryable{err}
	}
	return err
}

const maxCredentialsSize = 64 << 10

var (
	errSecretOverHTTP = errors.New("its URL has a password or a token, which is sent only over https://")

	// A token has a colon only after the word Bearer, since it would else be a user and a password.
	tokenSyntax = regexp.MustCompile(`^(?:(?i:bearer) +([!-~]+)|([!-9;-~]+))$`)
)

// Authorization reads a source's credentials file, and returns the header that it stands for. No error repeats its content.
func Authorization(path string) (string, error) {
	data, err := textfile.ReadText(path, maxCredentialsSize)
	if err != nil {
		return "", fmt.Errorf("credentialsFile: %w", err)
	}
	line := strings.TrimSpace(string(data))
	if token := tokenSyntax.FindStringSubmatch(line); token != nil {
		return "Bearer " + token[1] + token[2], nil
	}
	if !strings.Contains(line, ":") || strings.ContainsFunc(line, unicode.IsControl) {
		return "", fmt.Errorf("credentialsFile: %s must hold one line, which is user:password or a token", path)
	}
	return basic(line), nil
}

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
