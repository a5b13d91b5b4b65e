package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestAFailedUpdateHaltsTheRollUntilItsRetry(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Nodes: []string{"n1", "n2"}, Config: manyReboots})
	for _, n := range l.Nodes() {
		n.SetOutcome(lab.Activate, lab.DoesNothing)
	}
	output := afar(t, l, 1, "update", "--to", "2.0", "--all", "--yes")
	assert.Contains(t, output, "zedkube retry --all")
	first, second := l.Node("n1"), l.Node("n2")
	if second.History().Boots > 0 {
		first, second = second, first
	}
	assert.Contains(t, output, "the update has failed on "+first.Name)
	kubectl(t, l, "wait", "--for=condition=Stalled", "nodeop", "--all")

	t.Log("the end of a pause releases nothing")
	afar(t, l, 0, "pause")
	assert.Contains(t, afar(t, l, 0, "resume"), "Still halted: version 2.0")
	l.Hold("no other node tries it", 3*time.Second, func() bool { return totalCordons(l) == 1 })

	t.Log("a retry that fails again harms no second node")
	assert.Contains(t, afar(t, l, 1, "retry", "--all", "--yes"), "the update has failed on "+first.Name)
	require.Equal(t, 2, first.History().Boots)
	require.Zero(t, second.History().Cordons)

	t.Log("with the cause corrected, the same order ends well")
	for _, n := range l.Nodes() {
		n.SetOutcome(lab.Activate, lab.Works)
	}
	output = afar(t, l, 0, "retry", "--all", "--yes")
	assert.Contains(t, output, "The update of "+second.Name+" can then go on")
	assert.Contains(t, output, "At work on version 2.0: n1, n2.")
	assert.Equal(t, "Succeeded Succeeded", entryStates(l))
	kubectl(t, l, "wait", "--for=condition=Ready", "nodeop", "--all")
	assert.Equal(t, "2.0 2.0", first.OSVersion()+" "+second.OSVersion())
	assert.Contains(t, afar(t, l, 0, "retry", "--all", "--yes"), "nothing has changed")
	assert.Equal(t, []int{3, 1}, []int{first.History().Boots, second.History().Boots})
	l.AwaitNoMarks()
}

func TestAFailedCommandIsRetriedOnTheNodeAndFromAfar(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3 := l.Node("n3")
	n3.SetOutcome(lab.Reboot, lab.Fails)
	ends(t, l, n3.StartCLI("reboot"), 1)
	n3.AwaitPhase(ds.Failed)
	ends(t, l, n3.StartCLI("retry", "--yes"), 1)
	n3.AwaitPhase(ds.Failed)
	require.Equal(t, []lab.Action{lab.Reboot, lab.Reboot}, n3.History().Actions)

	n3.SetOutcome(lab.Reboot, lab.Works)
	assert.Contains(t, afar(t, l, 0, "retry", "--node", "n3", "--yes"), "it is back at work")
	settled(l, n3, 1)
}
