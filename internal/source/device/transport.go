package device

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const maxRedirects = 5

// checkRedirect is the client's redirect policy.
func checkRedirect(next *http.Request, via []*http.Request) error {
	from := via[len(via)-1].URL
	switch {
	case len(via) > maxRedirects:
		return fmt.Errorf("more than %d redirects", maxRedirects)
	case next.URL.Scheme != "https" && next.URL.Scheme != from.Scheme:
		return fmt.Errorf("refused a redirect from %s to %.20s", from.Scheme, next.URL.Scheme)
	}
	next.Header.Del("Referer") // it holds the query, which may be a secret
	return nil
}

// RoundTrip sends a request, with the credentials only if no redirect has left
// the configured origin. Left to itself, http.Client would show the certificate
// to every host, and the token to subdomains and other ports.
func (c credentials) RoundTrip(request *http.Request) (*http.Response, error) {
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: c.roots},
		TLSHandshakeTimeout:    fetchTimeout,
		DisableKeepAlives:      true, // the transport serves this request only
		MaxResponseHeaderBytes: 64 << 10,
	}
	if leftOrigin(request) {
		return transport.RoundTrip(request)
	}
	transport.TLSClientConfig.Certificates = c.certificates
	if c.authorization != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", c.authorization)
	}
	return transport.RoundTrip(request)
}

// leftOrigin says whether any redirect on the way to request changed the scheme, host or port.
func leftOrigin(request *http.Request) bool {
	for r := request; r.Response != nil; r = r.Response.Request {
		if origin(r.URL) != origin(r.Response.Request.URL) {
			return true
		}
	}
	return false
}

func origin(u *url.URL) string {
	host := strings.ToLower(u.Host)
	if u.Scheme == "https" {
		return "https://" + strings.TrimSuffix(host, ":443")
	}
	return u.Scheme + "://" + strings.TrimSuffix(host, ":80")
}
