package httpclient

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPasswordStaysWithItsOrigin(t *testing.T) {
	var seen []string
	redirectToQuery := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		seen = append(seen, password)
		assert.Empty(t, r.Referer())
		if to := r.URL.RawQuery; to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	})
	home, otherPort, plainHTTP := httptest.NewTLSServer(redirectToQuery), httptest.NewTLSServer(redirectToQuery), httptest.NewServer(redirectToQuery)
	defer home.Close()
	defer otherPort.Close()
	defer plainHTTP.Close()
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: home.Certificate().Raw}), 0o600))
	client, err := New(Options{CAFile: caFile, MaxRedirects: 3})
	require.NoError(t, err)

	for redirects, want := range map[string][]string{
		"/relative":                    {"pw", "pw"},
		home.URL + "/absolute":         {"pw", "pw"},
		otherPort.URL + "?/relative":   {"pw", "", ""},
		plainHTTP.URL + "?" + home.URL: {"pw", "", "pw"},
	} {
		seen = nil
		request, err := http.NewRequest(http.MethodGet, strings.Replace(home.URL, "//", "//me:pw@", 1)+"?"+redirects, nil)
		require.NoError(t, err)
		_, err = client.Fetch(request, 0)
		require.NoError(t, err)
		assert.Equal(t, want, seen, redirects)
	}
}

func TestALongErrorPageDoesNotHideItsStatus(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "a long page", http.StatusForbidden)
	}))
	defer server.Close()
	client, err := New(Options{})
	require.NoError(t, err)
	request, err := http.NewRequest(http.MethodGet, server.URL, nil)
	require.NoError(t, err)
	answer, err := client.Fetch(request, 1)
	require.NoError(t, err)
	assert.Equal(t, http.StatusForbidden, answer.Status)
}

func TestRedact(t *testing.T) {
	u, err := url.Parse("https://me:SECRET@a.example:8443/os/v2?sig=SECRET#SECRET")
	require.NoError(t, err)
	assert.Equal(t, "https://a.example:8443/os/v2", Redact(u))
}

func TestNoErrorQuotesTheAnswer(t *testing.T) {
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	for name, answer := range map[string]string{
		"the status line":  "GET /?token=SECRET HTTP/1.1\r\n\r\n",
		"a header":         "HTTP/1.1 200 OK\r\nSECRET\r\n\r\n",
		"a header's value": "HTTP/1.1 200 OK\r\nX: SECRET\x01\r\n\r\n",
		"the length":       "HTTP/1.1 200 OK\r\nContent-Length: SECRET\r\n\r\n",
		"the encoding":     "HTTP/1.1 200 OK\r\nTransfer-Encoding: SECRET\r\n\r\n",
		"the Location":     "HTTP/1.1 302 Found\r\nLocation: //host:SECRET/\r\n\r\n",
		"a trailer":        chunked + "0\r\nSECRET\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				conn, _, _ := http.NewResponseController(w).Hijack()
				_, _ = io.WriteString(conn, answer)
				_ = conn.Close()
			}))
			defer server.Close()
			client, err := New(Options{})
			require.NoError(t, err)
			request, err := http.NewRequest(http.MethodGet, server.URL+"?token=SECRET", nil)
			require.NoError(t, err)
			_, err = client.Fetch(request, 100)
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "SECRET")
		})
	}
}

func TestNoErrorQuotesAURLThatDoesNotParse(t *testing.T) {
	_, err := http.NewRequest(http.MethodGet, "https://me:SECRET/more@host", nil)
	assert.EqualError(t, new(Client).Explain(err), "the URL is not valid")
}
