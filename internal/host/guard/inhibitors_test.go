package guard

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

func TestOnlyInhibitorsThatRefuseRootAreListed(t *testing.T) {
	for version, want := range map[string][]model.Inhibitor{
		oldSystemd: nil,
		"257.3-1":  {{Who: "backup", Why: "copying", PID: 7}},
	} {
		h := newFakeHost(t, version)
		h.locked(func() {
			h.inhibitors = []inhibitor{
				{What: "shutdown", Who: "kubelet", Mode: "delay"},
				{What: "shutdown", Who: "desktop", Mode: "block-weak"},
				{What: "sleep:idle", Who: "player", Mode: "block"},
				{What: "shutdown", Who: inhibitorOwner, Mode: "block", UID: uint32(os.Geteuid())},
				{What: "shutdown:sleep", Who: "backup", Why: "copying", Mode: "block", PID: 7},
			}
		})
		assert.Equal(t, model.Inhibitors{Known: true, Blocking: want}, Inhibitors(t.Context(), h.cfg), version)
	}
}

func TestABusThatCannotBeReachedIsAnAnswer(t *testing.T) {
	answer := Inhibitors(t.Context(), config.Guard{BusAddress: "unix:path=" + t.TempDir() + "/none"})
	assert.True(t, answer.Known)
	assert.Contains(t, answer.Err, "connect to D-Bus")
}
