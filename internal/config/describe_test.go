package config

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatLeavesTheHostHasTheLineAndTheKeyButNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"actions:\n  reboot: [ipmitool, -P, *SECRET]": "line 2: not valid YAML: unknown anchor",
		"metrics:\n  listen: http://u:SECRET@x":       "line 2: metrics.listen: it is not valid",
		"drain: {timeout: SECRET}":                    "line 1: drain.timeout: it is not valid",
		"holds: {podSelectors: ['a in SECRET']}":      "line 1: holds.podSelectors[0]: it is not valid",
		"holds: {prometheus: {only: '(SECRET'}}":      "line 1: holds.prometheus.only: it is not valid",
		"windows: [{days: [SECRET]}]":                 "line 1: windows[0].days",
		"notify: {urlFile: a,SECRET}":                 "line 1: notify: unknown key;",
		"notify:\n  u@SECRET: a":                      "line 2: notify: unknown key;",
		"log: {SECRET, SECRET}":                       "line 1: log: unknown key;",
		"site: &SECRET [*SECRET]":                     "line 1: site: ",
		"log:\n  level: SECRET\n format: text":        "line 3: not valid YAML;",
		"windos: [SECRET]":                            `line 1: unknown key "windos"; did you mean "windows"?`,
		"windos:":                                     `line 1: unknown key "windos"`,
		"runDir: ~/SECRET":                            "line 1: runDir: ~ is not expanded",
	} {
		file, _, err := Open(saved(t, filepath.Join(t.TempDir(), "zedkube.yaml"), text))
		require.Error(t, err, text)
		described := file.Describe(err)
		assert.Equal(t, file.Path, described.File)
		assert.Contains(t, described.Message, want, text)
		assert.NotContains(t, strings.ToUpper(described.Message), "SECRET", text)
	}
}

func TestAnErrorFromElsewhereStaysOnTheHost(t *testing.T) {
	file, _, err := Open(saved(t, filepath.Join(t.TempDir(), "zedkube.yaml"), "kubeconfig: /k"))
	require.NoError(t, err)
	cause := errors.New("SECRET")
	refusal := file.Refuse("kubeconfig", cause)
	assert.ErrorContains(t, refusal, ":1: kubeconfig: SECRET")
	assert.Contains(t, file.Describe(refusal).Message, "line 1: kubeconfig: ")
	assert.NotContains(t, file.Describe(refusal).Message+file.Describe(cause).Message, "SECRET")
}
