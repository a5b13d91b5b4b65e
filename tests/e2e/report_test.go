package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// reported is a node in the output of `zedkube status --all`.
type reported struct {
	Name           string
	Phase          ds.Phase
	BlockerMessage string
	Agent          struct{ Liveness, ConfigDigest string }
	LastOperation  struct{ Outcome string }
}

// awaitReported reads the site from n1 until the named node is as wanted.
func awaitReported(t *testing.T, l *lab.Lab, name, what string, holds func(reported) bool) (node reported) {
	t.Helper()
	l.Await(name+" "+what, func() bool {
		node = cliJSON[struct{ Nodes []reported }](t, l.Node("n1"), 0, "status", "--node", name).Nodes[0]
		return holds(node)
	})
	return node
}

func isAgent(liveness string) func(reported) bool {
	return func(n reported) bool { return n.Agent.Liveness == liveness }
}

func TestReportsFollowAReloadARebootAShutdownAndAStop(t *testing.T) {
	l := start(t, lab.Site{Agents: []string{"n2", "n3"}, NodeConfig: map[string]string{"n3": closedWindow()},
		VMs: []lab.VM{{Name: "db", Node: "n3"}}, Volumes: []lab.Volume{{Name: "db"}}})
	n1, n2, n3 := l.Node("n1"), l.Node("n2"), l.Node("n3")
	awaitReported(t, l, "n1", "has no report", isAgent("unknown"))
	before := awaitReported(t, l, "n3", "is alive", isAgent("alive"))
	assert.Equal(t, []ds.Reason{ds.ReasonWindowClosed}, reasons(cliJSON[forecast](t, n1, 3, "plan", "--node", "n3").Blockers))

	cli(t, n3, 0, "reboot", "--no-wait")
	blocked := awaitReported(t, l, "n3", "is blocked", func(n reported) bool { return n.Phase == ds.Blocked })
	assert.Contains(t, blocked.BlockerMessage, "the next maintenance window opens")

	n3.Reconfigure("site: plant-7")
	settled(l, n3, 1)
	after := awaitReported(t, l, "n3", "has succeeded", func(n reported) bool { return n.LastOperation.Outcome == "Succeeded" })
	assert.NotEqual(t, before.Agent.ConfigDigest, after.Agent.ConfigDigest)
	assert.Regexp(t, `(?s)== n3 ==.*reboot: Succeeded`, cli(t, n1, 0, "history", "--all"))
	// One at the start, and one for the outcome. On a slow machine, news may be written before a patch can carry it.
	assert.LessOrEqual(t, n3.API.Count(func(c lab.Call) bool { return c.Heartbeat }), 5, "most reports travel with the drain's own patches")

	cli(t, n3, 0, "shutdown", "--no-wait")
	l.Await("n3 powers off", func() bool { return n3.History().Off })
	n3.Lose()
	awaitReported(t, l, "n3", "is down", isAgent("down"))
	require.Zero(t, n2.StopAgent())
	awaitReported(t, l, "n2", "is dead", isAgent("dead"))
	assert.Regexp(t, `(?s)^Site plant-7.*the agent on n2 is dead.*drained for its shutdown`, cli(t, n1, 0, "status", "--all"))
}
