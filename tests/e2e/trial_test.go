package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// onTrial is the configuration of a node whose health check fails on version 2.0.
const onTrial = lab.Trials + `
update: {trialTimeout: 8s}
hooks: {afterBoot: {command: [grep, -qvx, "2.0", $NODE_DIR/os_version]}}
`

func TestAnImageIsDownloadedTriedAndConfirmedOnEveryNode(t *testing.T) {
	const content = "the image of 2.1"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(content)) }))
	t.Cleanup(server.Close)
	l := start(t, lab.Site{Bare: true, Nodes: []string{"n1", "n2"}, Config: onTrial + "images: {keepFreePercent: 0, sources: [" + server.URL + "]}"})
	update := func(exitCode int, version, sum string) string {
		return afar(t, l, exitCode, "update", "--to", version, "--image", server.URL+"/os.img", "--sha256", sum, "--all", "--yes")
	}

	assert.Contains(t, update(1, "2.0.9", strings.Repeat("0", 64)), "wrong SHA-256 sum")
	assert.Zero(t, totalCordons(l))

	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	update(0, "2.1", sum)
	for _, n := range l.Nodes() {
		assert.Equal(t, []lab.Action{lab.Stage, lab.Activate, lab.Reboot, lab.Confirm}, n.History().Actions)
		staged, err := os.ReadFile(n.Path("staged_image"))
		require.NoError(t, err)
		assert.Equal(t, content, string(staged))
		assert.Equal(t, &ds.OS{Running: "2.1", Wanted: "2.1", State: ds.UpdateConfirmed, SHA256: sum}, n.Status().OS)
		l.Await("the image is removed", func() bool {
			left, _ := filepath.Glob(n.Path("state/images/*/*"))
			return len(left) == 0
		})
	}
	afar(t, l, 0, "retry", "--all", "--yes") // it only lifts the halts of the version that 2.1 has replaced
	l.AwaitNoMarks()
}

func TestAVersionThatFailsItsTrialIsRolledBackWithoutTheAPI(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n2", "n3"}, Config: onTrial})
	n2, n3 := l.Node("n2"), l.Node("n3")
	n3.OrderUpdate("2.0", true)
	n3.AwaitPhase(ds.OnTrial)
	n3.API.Cut(true)
	n2.OrderUpdate("2.0", true)
	n3.CrashAgent()
	l.Await("n3 boots again", func() bool {
		history := n3.History()
		require.True(t, history.Cordoned, "a node on trial takes no work")
		return history.Boots == 2
	})
	n3.API.Cut(false)

	t.Log("the API may have been down for all, so n3 tries once more, and before any peer")
	n3.AwaitBack(4)
	status := n3.AwaitPhase(ds.Failed)
	assert.Equal(t, "1.0", status.OS.Running)
	assert.Equal(t, ds.UpdateRolledBack, status.OS.State)
	try := []lab.Action{lab.Stage, lab.Activate, lab.Reboot, lab.Rollback, lab.Reboot}
	assert.Equal(t, append(try, try...), n3.History().Actions)
	n2.AwaitBlocker(ds.ReasonHalted, "n3")
	assert.Equal(t, []lab.Action{lab.Stage}, n2.History().Actions)
}
