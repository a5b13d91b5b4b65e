package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
)

// /proc stands in for the slot, since every machine has it as a file system of its own.
func TestAStateDirInTheSlotFails(t *testing.T) {
	cfg := config.Default()
	cfg.Update.Updater = "rauc"
	cfg.Update.Command = []string{"sh", "-c", `echo '{"slots": [{"rootfs.0": {"state": "booted", "mountpoint": "/proc"}}]}'`}
	cfg.StateDir = t.TempDir()
	assert.Empty(t, checkSlots(t.Context(), cfg))

	cfg.StateDir = "/proc/zedkube"
	checks := checkSlots(t.Context(), cfg)
	require.Len(t, checks, 1)
	assert.Equal(t, Fail, checks[0].Result)
	assert.Contains(t, checks[0].Fix, "move stateDir")
}
