package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/site"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/source/control"
)

func TestFollowingGivesUpOnAnAgentThatDoesNotReturn(t *testing.T) {
	var out strings.Builder
	app := App{Out: &out}
	err := app.watchAgent(t.Context(), config.Folders{RunDir: t.TempDir(), StateDir: t.TempDir()}, time.Millisecond, func(site.Observation) bool { return true })
	assert.ErrorIs(t, err, control.ErrGone)
	assert.Equal(t, "The agent has gone; waiting for it to start again.\n", out.String())
}
