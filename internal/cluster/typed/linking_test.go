package typed

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheProgramDoesNotLinkEveryAPIGroup(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../../cmd/zedkube").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(output))
	require.Contains(t, packages, "k8s.io/api/core/v1")
	assert.NotContains(t, packages, "k8s.io/client-go/kubernetes/scheme", "a generated client imports it; add the kind to this package instead")
}
