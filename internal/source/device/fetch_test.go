package device

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
)

// visit is what a server learnt about its client.
type visit struct {
	authorization, referer string
	certificates           int
}

// serveTLS redirects to its query, if there is one.
func serveTLS(t *testing.T, visits chan<- visit) *httptest.Server {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visits <- visit{r.Header.Get("Authorization"), r.Referer(), len(r.TLS.PeerCertificates)}
		if to := r.URL.RawQuery; to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		_, _ = w.Write([]byte(`{"reboot": {"counter": 1}}`))
	}))
	s.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func TestCredentials(t *testing.T) {
	visits := make(chan visit, 20)
	home, other := serveTLS(t, visits), serveTLS(t, visits)
	plainHTTP := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("followed a downgrade") }))
	defer plainHTTP.Close()

	dir := t.TempDir()
	cfg := config.DeviceConfig{CAFile: dir + "/cert", CertFile: dir + "/cert", KeyFile: dir + "/key", TokenFile: dir + "/token", AllowHTTP: true}
	key, err := x509.MarshalPKCS8PrivateKey(home.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	put(t, cfg.KeyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	put(t, cfg.CertFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: home.Certificate().Raw})))
	put(t, cfg.TokenFile, "\ufeffone\r\n")

	f := &reader{cfg: cfg, timeout: time.Minute}
	fetch := func(url string) (seen []visit, err error) {
		f.cfg.URL = url
		_, err = f.fetch(t.Context())
		for len(visits) > 0 {
			seen = append(seen, <-visits)
		}
		return seen, err
	}

	seen, err := fetch(home.URL + "?/moved?" + other.URL + "?" + home.URL + "?/back")
	require.NoError(t, err)
	known := visit{authorization: "Bearer one", certificates: 1}
	assert.Equal(t, []visit{known, known, {}, known, known}, seen, "only their own origin gets the credentials")

	put(t, cfg.TokenFile, "two")
	seen, err = fetch(home.URL + "?" + plainHTTP.URL)
	assert.EqualError(t, err, "refused a redirect from https to http")
	assert.Equal(t, []visit{{authorization: "Bearer two", certificates: 1}}, seen)

	_, err = fetch(home.URL + strings.Repeat("?/again", 6))
	assert.EqualError(t, err, "it redirects too many times")

	put(t, cfg.TokenFile, "secret\nX-Other: 1")
	_, err = fetch(home.URL)
	assert.EqualError(t, err, "tokenFile: "+cfg.TokenFile+" must hold the token alone, as one word of ASCII")

	f.cfg.TokenFile = ""
	seen, err = fetch(strings.Replace(home.URL, "//", "//a:b@", 1) + "?" + other.URL)
	require.NoError(t, err)
	assert.Equal(t, []visit{{authorization: "Basic YTpi", certificates: 1}, {}}, seen)

	f.cfg.CAFile = ""
	seen, err = fetch(home.URL)
	assert.ErrorContains(t, err, "unknown authority")
	assert.Empty(t, seen)
}

func TestErrorsHoldNoSecret(t *testing.T) {
	for location, want := range map[string]string{
		"/%zz?key=secret":       "a redirect has no valid Location",
		"":                      "the server answered 302 Found",
		"/again?key=secret":     "it redirects too many times",
		"ftp://host?key=secret": "refused a redirect from http to ftp",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", location)
			w.WriteHeader(http.StatusFound)
		}))
		address := strings.Replace(server.URL, "//", "//me:secret@", 1) + "?key=secret"
		f := &reader{cfg: config.DeviceConfig{URL: address, AllowHTTP: true}, timeout: time.Minute}
		_, err := f.fetch(t.Context())
		assert.EqualError(t, err, want)
		server.Close()
	}
}

func TestStalledBodyTimesOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	f := &reader{cfg: config.DeviceConfig{URL: server.URL, AllowHTTP: true}, timeout: 50 * time.Millisecond}
	_, err := f.fetch(t.Context())
	assert.EqualError(t, err, "no complete answer within 50ms")
}
