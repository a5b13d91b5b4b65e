// Package httpclient calls the servers that the configuration names: for images, the
// device config, the controller, alerts and webhooks. It heeds the proxy variables.
//
// Credentials go only to the origin, that is the scheme, host and port, for which they
// were given. No error repeats a URL, which may hold a password or a token.
package httpclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/phrase"
)

// handshakeTimeout ends a handshake that has outlived its request.
const handshakeTimeout = 2 * time.Minute

// ErrRedirectLoop means that a server has redirected more often than Options.MaxRedirects allows.
var ErrRedirectLoop = errors.New("it redirects too many times")

// Options may all be left out. Errors name a file by its field, as the configuration spells it.
type Options struct {
	CAFile            string        // certificates to trust instead of the system's
	CertFile, KeyFile string        // a client certificate, for the origin of the request's own URL
	Timeout           time.Duration // of a whole exchange, with its redirects and its body
	MaxRedirects      int           // with 0, a redirect is the answer
	// CheckRedirect refuses a redirect by returning an error.
	CheckRedirect func(from, to *url.URL) error
	// Authorization returns the header for a URL that has credentials of its own, and otherwise "".
	// They take the place of the request's header, and of the user in its URL.
	Authorization func(*url.URL) (string, error)
}

// Client keeps no connection open, so it needs no closing. Make a new one to read the files again.
type Client struct{ http http.Client }

// New reads the files that the options name.
func New(o Options) (*Client, error) {
	anonymous := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    handshakeTimeout,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 64 << 10,
	}
	if o.CAFile != "" {
		roots, err := textfile.Roots(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("caFile: %w", err)
		}
		anonymous.TLSClientConfig.RootCAs = roots
	}
	identified := anonymous.Clone()
	if o.CertFile != "" {
		pair, err := textfile.KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("certFile and keyFile: %w", err)
		}
		identified.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	return &Client{http.Client{
		Transport:     transport{anonymous: anonymous, identified: identified, authorization: o.Authorization},
		CheckRedirect: o.follow,
		Timeout:       o.Timeout,
	}}, nil
}

func (o Options) follow(next *http.Request, via []*http.Request) error {
	next.Header.Del("Referer") // it holds the query
	switch {
	case o.MaxRedirects == 0:
		return http.ErrUseLastResponse
	case len(via) > o.MaxRedirects:
		return ErrRedirectLoop
	case o.CheckRedirect != nil:
		return o.CheckRedirect(via[len(via)-1].URL, next.URL)
	}
	return nil
}

// Do sends the request, and leaves the answer's body to the caller.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	response, err := c.http.Do(request)
	return response, c.Explain(err)
}

// Answer is a response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Fetch is Do for a body of at most limit bytes. A status of 300 or more counts even if its body cannot be read.
func (c *Client) Fetch(request *http.Request, limit int64) (Answer, error) {
	response, err := c.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := textfile.ReadAll(response.Body, limit)
	if err != nil && response.StatusCode < http.StatusMultipleChoices {
		return Answer{}, c.Explain(fmt.Errorf("the answer: %w", err))
	}
	return Answer{Status: response.StatusCode, Header: response.Header, Body: body}, nil
}

// Explain makes an error of a request, or of reading its body, fit to show. The result wraps the cause.
func (c *Client) Explain(err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if failed.Op == "parse" { // its cause quotes a part of the URL too
			return errors.New("the URL is not valid")
		}
		err = failed.Err
	}
	if errors.Is(err, context.DeadlineExceeded) && c.http.Timeout > 0 {
		return explained{fmt.Sprintf("no complete answer within %s", c.http.Timeout), err}
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		failed.Source = nil // a new port each time would make one fault look like many
	}
	return explained{fmt.Sprintf("%.300s", phrase.Line(err.Error())), err}
}

type explained struct {
	message string
	cause   error
}

func (e explained) Error() string { return e.message }
func (e explained) Unwrap() error { return e.cause }

// transport decides who gets which credentials. Left to itself, http.Client would show the certificate to
// every host and a header to subdomains and other ports, but drop a URL's password at any absolute redirect.
type transport struct {
	anonymous, identified *http.Transport
	authorization         func(*url.URL) (string, error)
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	first, header := request, ""
	for first.Response != nil {
		first = first.Response.Request
		if Origin(first.URL) == Origin(request.URL) {
			header = cmp.Or(first.Header.Get("Authorization"), header)
		}
	}
	if first == request {
		header = request.Header.Get("Authorization") // http.Client has put the URL's user there
	}
	if t.authorization != nil {
		own, err := t.authorization(request.URL)
		if err != nil {
			return nil, err
		}
		header = cmp.Or(own, header)
	}

	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", cmp.Or(request.UserAgent(), "zedkube"))
	request.Header.Del("Authorization")
	if header != "" {
		request.Header.Set("Authorization", header)
	}
	if Origin(request.URL) == Origin(first.URL) {
		return exchange(t.identified, request)
	}
	return exchange(t.anonymous, request)
}

// exchange keeps the server's words out of every error. net/http quotes an answer that it cannot use, and that may repeat the URL.
func exchange(transport *http.Transport, request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	var hasAnswered atomic.Bool
	trace := &httptrace.ClientTrace{GotFirstResponseByte: func() { hasAnswered.Store(true) }}
	response, err := transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	switch {
	case err != nil && hasAnswered.Load():
		return nil, cmp.Or(context.Cause(ctx), phrase.ConnectionError(err))
	case err != nil:
		return nil, err
	case hasBadLocation(response):
		_ = response.Body.Close()
		return nil, errors.New("a redirect has no valid Location")
	}
	response.Body = body{response.Body, request}
	return response, nil
}

func hasBadLocation(response *http.Response) bool {
	_, err := url.Parse(response.Header.Get("Location"))
	return err != nil && response.StatusCode/100 == 3
}

// body does the same for the rest of an answer, whose trailer net/http may quote.
type body struct {
	io.ReadCloser
	request *http.Request
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or(context.Cause(b.request.Context()), phrase.ConnectionError(err))
	}
	return n, err
}

// Origin spells a URL's scheme, host and port in one way.
func Origin(u *url.URL) string {
	standardPort := "80"
	if u.Scheme == "https" {
		standardPort = "443"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), standardPort))
}

// Redact returns a URL without the parts that carry secrets: the user, the query and the fragment.
func Redact(u *url.URL) string {
	return fmt.Sprintf("%.200s", &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path})
}
