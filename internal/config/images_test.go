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
		"rateLimit: 10":                              `images.rateLimit: "10" is not a rate`,
		"rateLimit: 10Mb/s":                          "is not a rate",
		"rateLimit: -1MB/s":                          "is not a rate",
		"rateLimit: 1bit/s":                          "less than one byte",
		"keepFreePercent: 100":                       "images.keepFreePercent: must be from 0 to 99",
		"keepFreePercent: -1":                        "must be from 0 to 99",
		"sources: https://a.example":                 "expected a list",
		`sources: [""]`:                              "images.sources[0]: needs a value",
		"sources: [a.example]":                       "not a URL",
		"sources: [s3://bucket]":                     "must start with https://",
		`sources: ["https://*.example"]`:             "not a wildcard",
		`sources: ["https://u:SECRET@a.example"]`:    "give only the scheme, host and path",
		`sources: ["https://a.example/?key=SECRET"]`: "give only the scheme, host and path",
	} {
		_, err := Parse("test.yaml", []byte("images: {"+text+"}"))
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}
