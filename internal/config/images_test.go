package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRateLimits(t *testing.T) {
	for text, want := range map[string]ByteRate{
		"0": 0, "0MB/s": 0, "100B/s": 100, "500kB/s": 500_000, "500 KB": 500_000, "1.5MiB/s": 3 << 19, "20Mbit/s": 2_500_000, "1Gbit": 125_000_000,
	} {
		cfg, err := Parse("test.yaml", []byte("images: {rateLimit: "+text+"}"))
		require.NoError(t, err, text)
		assert.Equal(t, want, cfg.Images.RateLimit, text)
	}
}

func TestImageMistakes(t *testing.T) {
	for text, cause := range map[string]string{
		"rateLimit: 10":                    `images.rateLimit: "10" is not a rate`,
		"rateLimit: 10Mb/s":                "is not a rate",
		"rateLimit: -1MB/s":                "is not a rate",
		"rateLimit: 1bit/s":                "less than one byte",
		"keepFreePercent: 100":             "images.keepFreePercent: must be from 0 to 99",
		"keepFreePercent: -1":              "must be from 0 to 99",
		"sources: https://a.example":       "expected a list",
		`sources: [""]`:                    "images.sources[0]: needs a value",
		"sources: [a.example]":             "not a URL",
		"sources: [s3://bucket]":           "must start with https://",
		`sources: [{credentialsFile: /c}]`: "images.sources[0].url: needs a value",
		`sources: [{url: "http://a.example", credentialsFile: /c}]`:                      "must start with https://, or the network",
		`sources: ["https://a.example", {url: "https://b.example", credentialFile: /c}]`: `images.sources[1]: unknown key "credentialFile"; did you mean "credentialsFile"?`,
		`sources: [{url: "https://a.example", password: SECRET}]`:                        `unknown key "password"`,
		`sources: [["https://a.example"]]`:                                               `expected keys such as "url: ..."`,
		`sources: ["https://*.example"]`:                                                 "not a wildcard",
		`sources: ["https://u:SECRET@a.example"]`:                                        "give only the scheme, host and path",
		`sources: ["https://a.example/?key=SECRET"]`:                                     "give only the scheme, host and path",
	} {
		_, err := Parse("test.yaml", []byte("images: {"+text+"}"))
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}

func TestASourceIsAURLAloneOrHasCredentials(t *testing.T) {
	cfg, err := Parse("/etc/zedkube/test.yaml", []byte(`images: {sources: ["http://a.example", {url: "https://b.example", credentialsFile: b.token}]}`))
	require.NoError(t, err)
	want := []ImageSource{{URL: "http://a.example"}, {URL: "https://b.example", CredentialsFile: "/etc/zedkube/b.token"}}
	assert.Equal(t, want, cfg.Images.Sources)
}
