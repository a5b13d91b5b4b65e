package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestFollowingGivesUpOnAnAgentThatDoesNotReturn(t *testing.T) {
	updates := make(chan *ds.DrainStatus, 1)
	assert.ErrorIs(t, streamStatus(t.Context(), t.TempDir(), time.Millisecond, updates), control.ErrGone)
	assert.Nil(t, <-updates)
}
