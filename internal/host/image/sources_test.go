package image

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

func TestSources(t *testing.T) {
	cfg := config.Images{Sources: []config.ImageSource{{URL: "https://images.example/os"}, {URL: "http://Mirror.example:80/"}, {URL: "https://[2001:db8::1]:8443/a%20b/"}}}
	for address, allowed := range map[string]bool{
		"https://images.example/os":                  true,
		"https://images.example/os/a/v2..raucb?x=..": true,
		"HTTPS://u:p@IMAGES.example:443/os/v2":       true,
		"http://mirror.example/v2":                   true,
		"http://mirror.example":                      true,
		"https://[2001:db8::1]:8443/a b/v2":          true,

		"http://images.example/os/v2":                false,
		"https://images.example:8443/os/v2":          false,
		"https://images.example/os-beta/v2":          false,
		"https://images.example/OS/v2":               false,
		"https://images.example/?/os/":               false,
		"https://images.example.other.example/os/v2": false,
		"https://sub.images.example/os/v2":           false,
		"https://images.example@other.example/os/v2": false,
		"https://images.example/os/../private":       false,
		"https://images.example/os/%2E%2e%2fprivate": false,
		`https://images.example/os/..\private`:       false,
		"https://images.example/os/..;/private":      false,
	} {
		_, err := allowedURLs(cfg, model.Image{URLs: []string{address}, SHA256: sumOf(nil)})
		if allowed {
			assert.NoError(t, err, address)
		} else {
			assert.ErrorIs(t, err, ErrNotAllowed, address)
		}
	}
}

func TestARefusedImageTouchesNothing(t *testing.T) {
	for cause, spoil := range map[string]func(*fixture){
		"/os/v2.raucb: images.sources does not allow it": func(f *fixture) { f.cfg.Sources[0].URL = "https://other.example" },
		"since that list is empty":                       func(f *fixture) { f.cfg.Sources = nil },
		`since its path has ".."`:                        func(f *fixture) { f.image.URLs[0] = strings.Replace(f.image.URLs[0], "/os/", "/os/../os/", 1) },
		`unknown\ndatastore`:                             func(f *fixture) { f.image.Problem = "unknown\ndatastore" },
		"has no URL":                                     func(f *fixture) { f.image.URLs = nil },
		`sum, "", is not`:                                func(f *fixture) { f.image.SHA256 = "" },
		"is not 64 lower-case":                           func(f *fixture) { f.image.SHA256 = "../" + f.image.SHA256[3:] },
		"not of the form https://":                       func(f *fixture) { f.image.URLs[0] = "file:///SECRET" },
		"percent-encoded":                                func(f *fixture) { f.image.URLs[0] = strings.Replace(f.image.URLs[0], "v2", "SECRET%", 1) },
	} {
		f := newFixture(t)
		f.serve(file(0))
		spoil(f)
		_ = f.failsForGood(cause)
		assert.Empty(t, f.requests())
		assert.NoDirExists(t, f.stateDir)
	}
}

func TestOnlyAllowedURLsAreAsked(t *testing.T) {
	f := newFixture(t)
	f.serve(file(1))
	f.serve(file(0))
	f.cfg.Sources = f.cfg.Sources[1:]
	f.succeeds()
	assert.Len(t, f.requests(), 1)
}
