package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMistakesAboutTheController(t *testing.T) {
	mistakes := map[string]string{
		"controller: {url: 'http://c.example', rootFile: /r}":                       "must be https://HOST",
		"controller: {url: 'https://c.example/api/v2', rootFile: /r}":               "must be https://HOST",
		"controller: {url: 'https://me:secret@c.example', rootFile: /r}":            "must be https://HOST",
		"controller: {url: 'https://c.example#top', rootFile: /r}":                  "must be https://HOST",
		"controller: {url: c.example, rootFile: /r}":                                "not a URL",
		"controller: {url: 'https://c.example'}":                                    "needs rootFile",
		"controller: {url: 'https://c.example', rootFile: /r, onboardKeyFile: /k}":  "needs onboardCertFile",
		"controller: {url: 'https://c.example', rootFile: /r, onboardCertFile: /c}": "needs onboardKeyFile",
		"controller: {url: 'https://c.example', rootFile: /r}, file: /f":            "only one of",
		"controller: {url: 'https://c.example', rootFile: /r}, tokenFile: /t":       "serve only url",
	}
	for keys, want := range mistakes {
		_, err := Parse("zedkube.yaml", []byte("deviceConfig: {"+keys+"}"))
		require.ErrorContains(t, err, want, keys)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestNodesThatDifferOnlyInTheirSerialHaveOneDigest(t *testing.T) {
	digest := func(serial string) string {
		cfg, err := Parse("zedkube.yaml", []byte("deviceConfig: {controller: {url: 'https://c.example/', rootFile: /r, serial: "+serial+"}}"))
		require.NoError(t, err)
		assert.Equal(t, serial, cfg.DeviceConfig.Controller.Serial)
		return cfg.Digest()
	}
	assert.Equal(t, digest("0017"), digest("sn-2"))
}
