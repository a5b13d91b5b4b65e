package doctor

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
)

func TestTheVersionCommandIsRun(t *testing.T) {
	for script, want := range map[string]Check{
		"echo 2.1":               {Result: Pass, Message: "this node runs 2.1"},
		"echo broken >&2; false": {Result: Fail, Message: "broken"},
		"true":                   {Result: Fail, Message: "prints nothing"},
		"echo ID=x; echo V=1":    {Result: Warn, Message: "no update could name it"},
	} {
		cfg := config.Default()
		cfg.Actions.OSVersion = []string{"sh", "-c", script}
		cfg.Actions.StageUpdate = []string{"true"}
		checks := checkUpdates(t.Context(), cfg)
		require.Len(t, checks, 1, script)
		assert.Equal(t, want.Result, checks[0].Result, script)
		assert.Contains(t, checks[0].Message, want.Message, script)
	}
}

func TestAPodIsWarnedThatItsRollbackNeedsTheKubelet(t *testing.T) {
	cfg := config.Default()
	cfg.Actions.RollbackUpdate = []string{"true"}
	assert.Empty(t, checkRollback(t.Context(), cfg), "a service")

	cfg.Actions.Reboot = []string{"on-host", "systemctl", "reboot"}
	checks := checkRollback(t.Context(), cfg)
	require.Len(t, checks, 1)
	assert.Equal(t, Warn, checks[0].Result)
	assert.Contains(t, checks[0].Message, "kubelet")

	cfg.Actions.RollbackUpdate = nil
	assert.Empty(t, checkRollback(t.Context(), cfg), "a pod that promises no rollback")
}

func TestWhatADownloadNeedsIsChecked(t *testing.T) {
	cfg := config.Default()
	assert.Empty(t, checkImages(cfg), "a node that downloads nothing")
	requireFinding := func(result Result, message string) {
		t.Helper()
		checks := checkImages(cfg)
		require.Len(t, checks, 1)
		assert.Equal(t, result, checks[0].Result)
		assert.Contains(t, checks[0].Message, message)
	}

	cfg.Update.Updater = "rauc"
	requireFinding(Warn, "images.sources allows none")
	cfg.Images.Sources = []config.ImageSource{{URL: "https://images.example/"}}
	requireFinding(Pass, "images.sources")
	cfg.Images.Sources[0].CredentialsFile = filepath.Join(t.TempDir(), "gone.token")
	requireFinding(Fail, "gone.token")
	cfg.Images.CAFile = filepath.Join(t.TempDir(), "gone.pem")
	requireFinding(Fail, "gone.pem")
}
