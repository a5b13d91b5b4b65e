package image

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
)

func credentialsFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// expecting checks the request's credentials, and then answers.
func expecting(t *testing.T, header string, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, header, r.Header.Get("Authorization"), r.URL)
		answer(w, r)
	}
}

func TestCredentialsAsPeopleSaveThem(t *testing.T) {
	for text, want := range map[string]string{
		"me:pw":                          "Basic bWU6cHc=",
		"\ufeffme:pw\r\n\r\n":            "Basic bWU6cHc=",
		"\xff\xfem\x00:\x00p\x00\n\x00":  basic("m:p"),
		"me:a b:ü\n":                     basic("me:a b:ü"),
		"glpat-abc.d_e==\n":              "Bearer glpat-abc.d_e==",
		"bearer a:b\n":                   "Bearer a:b",
		"":                               "",
		"me SECRET":                      "",
		"me:SECRET\nyou:SECRET":          "",
		"username: me\npassword: SECRET": "",
	} {
		got, err := Authorization(credentialsFile(t, text))
		assert.Equal(t, want, got, text)
		if want == "" {
			require.ErrorContains(t, err, "must hold one line")
			assert.NotContains(t, err.Error(), "SECRET")
		}
	}
}

func TestCredentialsAreReadForEachRequest(t *testing.T) {
	f := newFixture(t)
	path := filepath.Join(t.TempDir(), "credentials")
	f.cfg.CAFile = f.serveTLS(
		expecting(t, "Bearer old", func(w http.ResponseWriter, r *http.Request) {
			assert.NoError(t, os.WriteFile(path, []byte("new"), 0o600))
			cutAfter(1000, file(0))(w, r)
		}),
		expecting(t, "Bearer new", file(0)),
	)
	f.cfg.Sources[0].CredentialsFile = path
	f.failsForNow("credentialsFile: read " + path)
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	f.succeeds()
	assert.Len(t, f.requests(), 2)
}

func TestCredentialsStayWithTheirServerAcrossRedirects(t *testing.T) {
	for name, own := range map[string]string{"a file's": "Bearer own", "a datastore's": basic("user:SECRET")} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			var home string
			toHome := func(path string) http.HandlerFunc {
				return func(w http.ResponseWriter, r *http.Request) { redirect(home+path)(w, r) }
			}
			plain := f.listen(expecting(t, "", toHome("/os/back")))
			plain.Start()
			other := f.listen(expecting(t, "Bearer other", redirect(strings.Replace(plain.URL, "//", "//u:p@", 1)+"/x")))
			other.StartTLS()
			f.cfg.CAFile = f.serveTLS(
				expecting(t, own, toHome("/os/moved")),
				expecting(t, own, redirect("/os/public/x")),
				expecting(t, own, redirect(other.URL+"/x")),
				expecting(t, own, file(0)),
			)
			home = strings.TrimSuffix(f.cfg.Sources[0].URL, "/os/")
			if own == "Bearer own" {
				f.cfg.Sources[0].CredentialsFile = credentialsFile(t, "own")
			}
			f.allow(home + "/os/public")
			f.allow(plain.URL)
			f.cfg.Sources = append(f.cfg.Sources, config.ImageSource{URL: other.URL, CredentialsFile: credentialsFile(t, "other")})
			f.succeeds()
			assert.Len(t, f.requests(), 6)
		})
	}
}

// A record or a device config may have such a URL.
func TestNoSecretGoesOverPlainHTTP(t *testing.T) {
	f := newFixture(t)
	address := f.serve(file(0)).URL + "/os/v2.raucb"
	withSecrets := []string{strings.Replace(address, "//", "//me:SECRET@", 1), address + "?token=SECRET"}
	f.image.URLs = withSecrets
	assert.ErrorIs(t, f.failsForGood("only over https://"), errSecretOverHTTP)
	assert.Empty(t, f.requests())

	f.image.URLs = []string{address}
	f.succeeds()
	f.image.URLs = withSecrets
	f.succeeds() // an image that is on the disk needs no server
}
