package image

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichAnswersAreWorthARetry(t *testing.T) {
	for code, retry := range map[int]bool{204: false, 401: false, 403: false, 404: false, 416: false, 408: true, 429: true, 500: true, 503: true} {
		f := newFixture(t)
		f.serve(status(code))
		assert.Equal(t, retry, Retryable(f.fails("the server answered "+strconv.Itoa(code))), code)
	}
}

func TestBrokenServers(t *testing.T) {
	f := newFixture(t)
	f.serve(file(0)).Close()
	f.failsForNow("connection refused")

	for cause, answer := range map[string]http.HandlerFunc{
		"malformed HTTP":     raw("GET /os/v2.raucb?token=SECRET HTTP/1.1\r\n\r\n"),
		"answered 503":       raw("HTTP/1.1 503 no SECRET \x1b[2J\r\n\r\n"),
		"no valid Location":  redirect("/os/%zz?token=SECRET"),
		"ended before the f": raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"),
	} {
		f := newFixture(t)
		f.serve(answer)
		f.failsForNow(cause)
	}
}

func TestTLS(t *testing.T) {
	f := newFixture(t)
	caFile := f.serveTLS(file(0))
	_ = f.failsForGood("certificate signed by unknown authority; images.caFile")
	f.cfg.CAFile = caFile + ".missing"
	_ = f.failsForGood("images.caFile: ")
	f.cfg.CAFile = caFile
	f.succeeds()

	f = newFixture(t)
	address := strings.Replace(f.serve(file(0)).URL, "http:", "https:", 1)
	f.cfg.Sources = nil
	f.allow(address)
	f.image.URLs = []string{address + "/os"}
	_ = f.failsForGood("HTTP response to HTTPS client")

	outOfDate := &tls.CertificateVerificationError{Err: x509.CertificateInvalidError{Reason: x509.Expired}}
	assert.True(t, Retryable(networkError(outOfDate)))
}

func TestARedirectMustBeAllowedAndGetsNoSecret(t *testing.T) {
	f := newFixture(t)
	other := f.listen(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		assert.Empty(t, r.Header.Get("Referer"))
		cutAfter(200_000, file(0))(w, r)
	})
	other.Start()
	f.serve(redirect(other.URL + "/SECRET/v2?sig=SECRET"))
	assert.ErrorIs(t, f.failsForGood("it redirects to an address on "+other.URL+", and images.sources does not allow it"), ErrNotAllowed)
	assert.Len(t, f.requests(), 1)

	f.allow(other.URL)
	assert.Contains(t, f.succeeds(), "v2.raucb")
	assert.Equal(t, []string{"", "", "", "bytes=200000-", "bytes=200000-"}, f.requests())
}

func TestRedirectsOnOneServer(t *testing.T) {
	for to, cause := range map[string]string{
		"../private": "does not allow it", "/os/%2e%2e/private": "does not allow it", "/os/again": "too many times",
	} {
		f := newFixture(t)
		f.serve(redirect(to))
		_ = f.failsForGood(cause)
	}
}
