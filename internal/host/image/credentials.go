package image

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/textfile"
)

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

// authorizer gives each request the credentials of its own source, and no others. Left to itself,
// http.Client would carry them along a redirect to another folder, port or subdomain.
type authorizer struct {
	sources []config.ImageSource
	next    http.RoundTripper
}

func (a authorizer) RoundTrip(request *http.Request) (*http.Response, error) {
	header, err := a.headerFor(request)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Del("Authorization")
	if header != "" {
		request.Header.Set("Authorization", header)
	}
	return a.next.RoundTrip(request)
}

// headerFor prefers the node's own file to the user in the image's URL, which is that of a controller's datastore.
func (a authorizer) headerFor(request *http.Request) (string, error) {
	source, _ := sourceOf(a.sources, request.URL)
	first := firstURL(request)
	firstSource, _ := sourceOf(a.sources, first)
	switch {
	case request.URL.Scheme != "https":
		return "", nil
	case source.CredentialsFile != "":
		return Authorization(source.CredentialsFile)
	case first.User != nil && source == firstSource:
		password, _ := first.User.Password()
		return basic(first.User.Username() + ":" + password), nil
	}
	return "", nil
}

// firstURL is the one before any redirect.
func firstURL(request *http.Request) *url.URL {
	for request.Response != nil {
		request = request.Response.Request
	}
	return request.URL
}
