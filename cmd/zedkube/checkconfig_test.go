package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCheckConfig(t *testing.T) {
	n := newNode(t)
	check := func(stdin string, want exitCode, files ...string) string {
		t.Helper()
		var out output
		args := []string{"check-config"}
		for _, name := range files {
			if name != "-" {
				name = filepath.Join(n.dir, name)
			}
			args = append(args, name)
		}
		assert.Equal(t, want, execute(t.Context(), args, strings.NewReader(stdin), &out, &out), out.String())
		return strings.ReplaceAll(out.String(), n.dir+"/", "")
	}
	n.write("good", "kubeconfig: elsewhere\nnotify: {urlFile: elsewhere}\nactions: {reboot: [/not/here]}\n")
	n.write("typo", "site: a\nwindos: []\n")
	assert.Equal(t, "good is valid.\n", check("", exitOK, "good"), "what the keys name is on another host")
	assert.Equal(t, "typo:2: unknown key \"windos\"; did you mean \"windows\"?\ngood is valid.\n", check("", exitError, "typo", "good"))
	assert.Contains(t, check("", exitError, "missing"), "no such file")
	assert.Contains(t, check("", exitUsage), "which file")
	for stdin, want := range map[string]string{
		"":                                   "it is empty",
		"drain: {timeout: 5}":                "-:1: drain.timeout",
		"notify: {urls: ['pigeon://']}":      "no known service",
		"sentinelFile: /run/*/*/please-boot": "* is not expanded",
	} {
		assert.Contains(t, check(stdin, exitError, "-"), want)
	}
}
