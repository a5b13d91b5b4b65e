package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

// runInhibited runs the action against a stand-in for on-host, which refuses all but "start" as an inhibitor does, and runs nothing.
func runInhibited(t *testing.T, run model.Run, action ...string) (calls string, result model.Result) {
	standIn := filepath.Join(t.TempDir(), "on-host")
	const script = "#!/bin/sh\necho \"soft reboot off=$SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT: $*\" >>\"$0.calls\"\n[ \"$2\" = start ]\n"
	require.NoError(t, os.WriteFile(standIn, []byte(script), 0o700))
	result = RunConfigured(t.Context(), Command{Args: append([]string{standIn}, action...)}, "n1", run)
	text, err := os.ReadFile(standIn + ".calls")
	require.NoError(t, err)
	return string(text), result
}

func TestAnActionGoesPastAnInhibitorOnlyIfItIsToldTo(t *testing.T) {
	for command, verb := range map[model.HostCommand]string{model.RunShutdown: "poweroff", model.RunReboot: "reboot"} {
		asked := "soft reboot off=1: systemctl " + verb + "\n"
		calls, result := runInhibited(t, model.Run{Command: command}, "systemctl", verb)
		assert.Equal(t, asked, calls)
		assert.NotEmpty(t, result.Err)

		passing := model.Run{Command: command, PassesInhibitors: true}
		calls, result = runInhibited(t, passing, "systemctl", verb)
		assert.Equal(t, asked+"soft reboot off=1: systemctl start --no-block --job-mode=replace-irreversibly "+verb+".target\n", calls)
		assert.Empty(t, result.Err)

		calls, result = runInhibited(t, passing, "pdu", verb)
		assert.NotContains(t, calls, "systemctl", "another program's failure says nothing of systemd")
		assert.NotEmpty(t, result.Err)
	}
}
