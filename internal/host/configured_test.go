package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

// shutDown runs the action against a stand-in for on-host, which refuses poweroff as an inhibitor does, and runs nothing.
func shutDown(t *testing.T, hasDeadline bool, action ...string) (calls string, result model.Result) {
	standIn := filepath.Join(t.TempDir(), "on-host")
	const script = "#!/bin/sh\necho \"soft reboot off=$SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT: $*\" >>\"$0.calls\"\n[ \"$2\" != poweroff ]\n"
	require.NoError(t, os.WriteFile(standIn, []byte(script), 0o700))
	cfg := config.Default()
	cfg.Actions.Shutdown = append([]string{standIn}, action...)
	result = RunConfigured(t.Context(), cfg, "n1", model.Run{Command: model.RunShutdown, HasDeadline: hasDeadline})
	text, err := os.ReadFile(standIn + ".calls")
	require.NoError(t, err)
	return string(text), result
}

func TestOnlyADeadlineGoesPastAnInhibitor(t *testing.T) {
	const asked = "soft reboot off=1: systemctl poweroff\n"
	calls, result := shutDown(t, false, "systemctl", "poweroff")
	assert.Equal(t, asked, calls)
	assert.NotEmpty(t, result.Err)

	calls, result = shutDown(t, true, "systemctl", "poweroff")
	assert.Equal(t, asked+"soft reboot off=1: systemctl start --no-block --job-mode=replace-irreversibly poweroff.target\n", calls)
	assert.Empty(t, result.Err)

	calls, result = shutDown(t, true, "pdu", "poweroff")
	assert.NotContains(t, calls, "systemctl", "another program's failure says nothing of systemd")
	assert.NotEmpty(t, result.Err)
}
