package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestOnlyASentinelFromAfterTheStagingReboots(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}, Config: "sentinelFile: $NODE_DIR/reboot-required"})
	n3 := l.Node("n3")
	isStaged := func() bool {
		os := n3.Status().OS
		return os != nil && os.State == ds.UpdateStaged
	}
	n3.SetOutcome(lab.Stage, lab.Hangs)
	n3.OrderUpdate("2.0", false)
	l.Await("the staging runs", func() bool {
		return slices.ContainsFunc(n3.Status().Blockers, func(b ds.Blocker) bool { return strings.HasPrefix(b.Message, "staging 2.0") })
	})
	n3.WriteFile("reboot-required", "")
	n3.SetOutcome(lab.Stage, lab.Works)
	l.Await("2.0 is staged", isStaged)
	n3.AwaitWarning(ds.ReasonSentinelSetAside, "sentinel-file")
	l.Hold("the staging's sentinel orders nothing", 15*time.Second, func() bool { return n3.History().Cordons == 0 })

	n3.WriteFile("reboot-required", "a new kernel")
	n3.AwaitBack(1)
	l.Await("2.0 is staged again", isStaged)
	l.Hold("the sentinel orders no second reboot", 3*time.Second, func() bool { return n3.History().Cordons == 1 })
	assert.Equal(t, "1.0", n3.OSVersion())
}
