package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/config"
)

func TestWhatWouldStopTheAgentAtItsStartFails(t *testing.T) {
	cfg := config.Default()
	assert.Empty(t, checkReporting(cfg))
	cfg.Notify.URLFile = t.TempDir() + "/missing"
	cfg.Metrics.Listen, cfg.FleetLock.Listen = "127.0.0.1:1", "127.0.0.1:1"
	if checks := checkReporting(cfg); assert.Len(t, checks, 2) {
		assert.Equal(t, []Result{Fail, Fail}, []Result{checks[0].Result, checks[1].Result})
	}
}
