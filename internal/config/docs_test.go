package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestDocsListEveryKeyWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\| (.+?) \\| .+ \\|$").FindAllStringSubmatch(string(page), -1) {
		documented[row[1]] = row[2]
	}
	// These have no fixed default. TestParse and TestMistakes cover them.
	derived := map[string]string{
		"turns.quorums[].selector": "required", "turns.quorums[].name": "the selector",
		"windows[].start": "midnight", "windows[].end": "midnight",
		"rollouts[].namespace": "required", "rollouts[].daemonSet": "required",
		"rollouts[].stateLabel": "`" + stateLabelPrefix + "<daemonSet>`",
	}
	for _, s := range settings(reflect.ValueOf(Default()), "") {
		cell, ok := documented[s.key]
		require.True(t, ok, "%s is not documented", s.key)
		delete(documented, s.key)
		if want, ok := derived[s.key]; ok {
			assert.Equal(t, want, cell, s.key)
			continue
		}
		value := reflect.New(s.value.Type()).Elem()
		if cell != "none" {
			var doc yaml.Node
			require.NoError(t, yaml.Unmarshal([]byte(strings.Trim(cell, "`")), &doc))
			require.NoError(t, (&decoder{lines: map[string]int{}}).value(doc.Content[0], value, s.key))
		}
		assert.Equal(t, s.value.Interface(), value.Interface(), s.key)
	}
	assert.Empty(t, documented, "documented, but not keys")

	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1) {
		_, err := Parse("configuration.md", block[1])
		assert.NoError(t, err)
	}
}

func TestShippedFilesLoad(t *testing.T) {
	examples, err := filepath.Glob("../../conf/examples/*.yaml")
	require.NoError(t, err)
	for _, path := range append(examples, "../../conf/zedkube.yaml") {
		_, err := Load(path)
		assert.NoError(t, err)
	}
}
