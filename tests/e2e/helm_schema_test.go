package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// valuesWith returns a file of Helm values that has this configuration.
func valuesWith(t *testing.T, config string) string {
	object, err := yaml.YAMLToJSON([]byte(config))
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(file, []byte("config: "+string(object)), 0o600))
	return file
}

func TestTheChartRefusesAMistakeInTheConfiguration(t *testing.T) {
	t.Parallel()
	for config, key := range map[string]string{
		"windos: []":                              "windos",
		"windows: [{day: [sat]}]":                 "day",
		"windows: {days: [sat]}":                  "windows",
		"actions: {reboot: systemctl reboot}":     "reboot",
		"drain: {timeout: 30}":                    "timeout",
		"guard: {enabled: maybe}":                 "enabled",
		"rebootLimit: {count: 1.5}":               "count",
		"images: {sources: [{uri: 'https://a'}]}": "uri",
	} {
		for _, command := range []string{"lint", "template"} {
			_, err := tryHelm(t, os.DevNull, command, chart, "--values", valuesWith(t, config))
			assert.ErrorContains(t, err, "schema", config)
			assert.ErrorContains(t, err, key, config)
		}
	}
}

func TestTheChartTakesWhatTheAgentTakes(t *testing.T) {
	t.Parallel()
	configs := []string{confFile(t, "zedkube.yaml"), `
site: 7
trustedUsers: [zincati, 998]
guard: {enabled: "Yes"}
hooks: {afterBoot: {command: [sleep, 5], timeout: 1h 30m}}
drain: {timeout: 2d12h, stallTimeout: }
turns: {maxUnavailable: 25%}
rebootLimit: {count: "2"}
windows: [{start: 9:30am, end: "22:00"}]
images: {rateLimit: 0, sources: ["https://a.example/", {url: "https://b.example/", credentialsFile: /etc/b}]}
`, "{storage: , turns: , fleetLock: , sentinelFile: , stateDir: , windows: }", "{turns: {namespace: }, fleetLock: {listen: }}"}
	examples, err := filepath.Glob(confDir + "examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		configs = append(configs, confFile(t, "examples/"+filepath.Base(example)))
	}
	for _, config := range configs {
		rendered, err := tryHelm(t, os.DevNull, "template", chart, "--values", valuesWith(t, config))
		if assert.NoError(t, err, config) {
			assert.Equal(t, "kube-system", manifests(t, rendered)["Role/zedkube"].Metadata.Namespace)
			assert.Contains(t, string(manifests(t, rendered)["DaemonSet/zedkube"].Spec), `"path":"/var/lib/zedkube"`)
		}
	}
}
