package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func warnsOf(n *lab.Node, reason ds.Reason) bool {
	return slices.ContainsFunc(n.Status().Warnings, func(w ds.Blocker) bool { return w.Reason == reason })
}

func TestAMistakeInTheFileHoldsARebootAndStrandsNoNode(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3 := l.Node("n3")

	t.Log("it holds a reboot, and plan and status say why")
	n3.Reconfigure("windos: []")
	l.Await("the agent has read it", func() bool { return warnsOf(n3, ds.ReasonBadConfig) })
	assert.Contains(t, cli(t, n3, 3, "plan"), `unknown key "windos"`)
	l.Await("the report has it", func() bool { return strings.Contains(afar(t, l, 0, "status", "--all"), "windos") })
	assert.Contains(t, afar(t, l, 3, "plan", "--node", "n3"), `unknown key "windos"`)
	n3.SetOutcome(lab.Reboot, lab.DoesNothing)
	n3.OrderReboot()
	n3.AwaitBlocker(ds.ReasonBadConfig, "")
	n3.HoldUp(2 * time.Second)
	assert.Zero(t, n3.History().Cordons)

	t.Log("correcting it lets the reboot go, and the node comes back although the file is emptied meanwhile")
	n3.Reconfigure("")
	l.Await("the action has run", func() bool { return len(n3.History().Actions) == 1 })
	n3.PullPlug()
	n3.WriteFile("zedkube.yaml", "")
	n3.PowerOn()
	settled(l, n3, 1)
	assert.Contains(t, cli(t, n3, 0, "status"), "no keys any more")

	t.Log("so it does with a typo and no last good configuration, as after an upgrade")
	n3.Reconfigure("")
	n3.OrderReboot()
	l.Await("the action has run again", func() bool { return len(n3.History().Actions) == 2 })
	n3.PullPlug()
	require.NoError(t, os.Remove(n3.Path("state/config.json")))
	require.NoError(t, os.Remove(n3.Path(".zedkube.yaml.folders")))
	n3.Reconfigure("windos: []")
	n3.PowerOn()
	settled(l, n3, 2)
	assert.Contains(t, cli(t, n3, 0, "status"), "windos")
}

func TestACancelledDeadlineBacksOutWithNeitherAnAgentNorARecord(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"}, VMs: []lab.VM{{Name: "db", Node: "n3"}}})
	n3 := l.Node("n3")
	n3.KillAgent()
	blockStateDir(t, n3)

	t.Log("after a cancel the command stays until the VM runs again")
	command := n3.StartCLI("shutdown", "--deadline", "10m")
	n3.AwaitBlocker(ds.ReasonPeerStopping, "")
	assert.Contains(t, n3.CLI("cancel", "--no-wait").Stderr, "cannot be recorded")
	ends(t, l, command, 4)
	assert.Equal(t, lab.VMHistory{Node: l.VM("db").Node, Stops: 1}, l.VM("db"))
	require.NotEmpty(t, l.VM("db").Node)
	assert.Empty(t, n3.History().Actions)
	l.AwaitNoMarks()
}

func TestVMsThatADeadlineHasStoppedWithoutARecordStartAtPowerOn(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, *lab.Node){
		"stateDir is no folder": func(t *testing.T, n *lab.Node) { blockStateDir(t, n) },
		"the record is too new": func(_ *testing.T, n *lab.Node) { n.WriteFile("state/record-2.json", `{"version": 99}`) },
	} {
		t.Run(name, func(t *testing.T) {
			l := start(t, lab.Site{NoSystemPods: true, Patience: 3 * time.Minute, Agents: []string{"n3"}, VMs: []lab.VM{{Name: "db", Node: "n3"}}})
			n3 := l.Node("n3")
			n3.KillAgent()
			spoil(t, n3)
			n3.SetOutcome(lab.Shutdown, lab.DoesNothing) // the lab's power-off would not end the command
			ends(t, l, n3.StartCLI("shutdown", "--deadline", "25s"), 0)
			assert.Equal(t, []lab.Action{lab.Shutdown}, n3.History().Actions)
			assert.Equal(t, lab.VMHistory{Stops: 1}, l.VM("db"))

			n3.PullPlug()
			n3.StartAgent()
			n3.PowerOn()
			l.Await("the VM runs again", func() bool { return l.VM("db").Node != "" })
			l.AwaitNoMarks()
		})
	}
}
