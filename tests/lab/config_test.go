package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATestsConfigurationKeepsTheLabsActions(t *testing.T) {
	const base = "actions: {reboot: [fake], shutdown: [fake]}"
	merged, err := mergeYAML(base, "", "{actions: {shutdown: [], timeout: 2s}, node: n1}")
	require.NoError(t, err)
	assert.YAMLEq(t, "{actions: {reboot: [fake], shutdown: [], timeout: 2s}, node: n1}", merged)

	for _, unset := range []string{"actions:", "actions: {reboot: null}", "~"} {
		_, err := mergeYAML(base, unset)
		assert.ErrorContains(t, err, "unsets a key", unset)
	}
}
