package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func mustApplyOrder(t *testing.T, l *lab.Lab, name, spec string) {
	t.Helper()
	result := applyOrder(l, name, spec)
	require.Zero(t, result.ExitCode, result.Stderr)
}

func totalCordons(l *lab.Lab) (cordons int) {
	for _, n := range l.Nodes() {
		cordons += n.History().Cordons
	}
	return cordons
}

// The agents already run when the command installs the CRD, and its way to the API goes down with n2.
func TestARollFromAfarReturnsWhenEveryNodeIsBack(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, VMs: []lab.VM{{Name: "db", Node: "n1"}}, Volumes: []lab.Volume{{Name: "db"}}})
	n2 := l.Node("n2")
	command := n2.StartCLI("reboot", "--all", "--yes", "--reason", "new kernel", "--kubeconfig", n2.Path("admin.kubeconfig"))
	assert.Contains(t, ends(t, l, command, 0), "Rebooted and back at work: n1, n2, n3.")
	for _, n := range l.Nodes() {
		assert.Equal(t, 1, n.History().Boots, n.Name)
		assert.False(t, n.Object().Spec.Unschedulable, n.Name)
	}
	l.AwaitNoMarks()
	assert.Contains(t, history(t, n2)[0].Requests[0].Detail, "new kernel")
	assert.Equal(t, 1, l.VM("db").Migrations, "the node with the VM goes last")
	assert.Contains(t, afar(t, l, 0, "plan", "--all"), "A roll of these nodes takes about")
}

func TestAnOrderIsCarriedOutOnceHoweverOftenItIsApplied(t *testing.T) {
	l := start(t, lab.Site{Bare: true})
	installOrders(t, l)
	const spec = "operation: reboot, selector: {matchLabels: {kubernetes.io/hostname: n3}}"
	mustApplyOrder(t, l, "once", spec+", suspend: true")
	awaitEntries(l, "Suspended")
	require.Zero(t, totalCordons(l))

	for _, applied := range []string{spec, spec, spec + ", suspend: true", spec} {
		mustApplyOrder(t, l, "once", applied)
		kubectl(t, l, "wait", "--for=condition=Ready", "nodeop/once", "--timeout=2m")
	}
	n3 := l.Node("n3")
	n3.RestartAgent()
	afar(t, l, 0, "cancel", "--node", "n3") // an answer shows that it has read the cluster
	assert.Equal(t, 1, n3.History().Boots)
	assert.Equal(t, 1, totalCordons(l))
}

func TestDeletingOrCancellingAnOrderBacksOut(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, VMs: []lab.VM{{Name: "a", Node: "n2"}, {Name: "b", Node: "n3"}}})
	l.PauseMigrations(true)
	for says, callOff := range map[string]func(){
		"has been deleted":   func() { kubectl(t, l, "delete", "nodeop", "--all") },
		"has been cancelled": func() { afar(t, l, 0, "cancel", "--all") },
	} {
		before := totalCordons(l)
		command := startAfar(l, "reboot", "--node", "n2,n3")
		l.Await("one node drains, and the other waits", func() bool {
			states := strings.Fields(entryStates(l))
			return slices.Contains(states, "Running") && slices.Contains(states, "Waiting") && totalCordons(l) > before
		})
		callOff()
		assert.Contains(t, ends(t, l, command, 1), says)
		for _, n := range l.Nodes() {
			n.AwaitPhase(ds.Idle)
			assert.Empty(t, n.History().Actions)
		}
		l.AwaitNoMarks()
	}
}

func TestAnUpdateOnTheNodeItself(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3 := l.Node("n3")
	assert.Contains(t, ends(t, l, n3.StartCLI("update", "--to", "1.0"), 0), "already")
	n3.SetOutcome(lab.Stage, lab.Fails)
	assert.Contains(t, ends(t, l, n3.StartCLI("update", "--to", "2.0"), 1), "failed")
	n3.SetOutcome(lab.Stage, lab.Works)
	ends(t, l, n3.StartCLI("update", "--to", "2.0"), 0)
	settled(l, n3, 1)
	assert.Equal(t, "2.0", n3.OSVersion())
}

func TestPauseHoldsAnOrderUntilResume(t *testing.T) {
	l := start(t, lab.Site{Bare: true})
	afar(t, l, 0, "pause", "--reason", "stocktaking")
	afar(t, l, 0, "reboot", "--node", "n3", "--no-wait")
	n3 := l.Node("n3")
	assert.Contains(t, n3.AwaitBlocker(ds.ReasonHeld, "").Message, "stocktaking")
	require.Zero(t, n3.History().Cordons)
	afar(t, l, 0, "resume")
	settled(l, n3, 1)
}

func TestADeadAgentFailsItsOwnNodeAlone(t *testing.T) {
	l := start(t, lab.Site{Bare: true})
	n3 := l.Node("n3")
	l.Await("n3 has reported", func() bool { return n3.Object().Annotations["agent.zedkube.io/report"] != "" })
	n3.KillAgent()
	output := afar(t, l, 1, "reboot", "--node", "n2,n3")
	assert.Regexp(t, "failed on n3: .*the agent on n3", output)
	assert.Equal(t, "Succeeded Failed", entryStates(l))
	kubectl(t, l, "wait", "--for=condition=Stalled", "nodeop", "--all")
}

func TestADeadlineFromAfarWaitsForNoDeadAgent(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Etcd: []string{"n1", "n2", "n3"}, VMs: []lab.VM{{Name: "plc", Node: "n1", HostDevice: true}},
		AllowHarms: []lab.Harm{lab.TwoNodesDown, lab.QuorumLost}})
	afar(t, l, 0, "pause")
	require.Zero(t, l.Node("n3").StopAgent())
	output := afar(t, l, 0, "shutdown", "--all", "--deadline", "40s")
	assert.Contains(t, output, "n3 may stay on")
	l.Node("n1").AwaitOff()
	l.Node("n2").AwaitOff()
	assert.Equal(t, 1, l.VM("plc").Stops)
}

func TestADeadlineOnANodeWhoseAgentIsDeadStillStopsItsVMs(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"}, VMs: []lab.VM{{Name: "plc", Node: "n3", HostDevice: true}}})
	n3 := l.Node("n3")
	require.Zero(t, n3.StopAgent())
	n3.Reconfigure("windoes: []")
	n3.SetOutcome(lab.Shutdown, lab.DoesNothing) // the lab's power-off would not end the command
	output := ends(t, l, n3.StartCLI("shutdown", "--deadline", "60s", "--no-wait"), 0)
	assert.Contains(t, output, "takes its place")
	l.Await("the action has run once", func() bool { return slices.Equal(n3.History().Actions, []lab.Action{lab.Shutdown}) })
	assert.Equal(t, 1, l.VM("plc").Stops)

	n3.PullPlug()
	n3.Reconfigure("")
	n3.StartAgent()
	n3.PowerOn()
	settled(l, n3, 1)
	l.Await("the VM runs again", func() bool { return l.VM("plc").Node == "n3" })
}

func TestADeadlineOnANodeNeedsNoAPI(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3 := l.Node("n3")
	n3.API.Cut(true)
	output := ends(t, l, n3.StartCLI("shutdown", "--deadline", "20s"), 5)
	assert.NotContains(t, output, "Running actions.shutdown", "the agent acts before the command does")
	n3.AwaitOff()
}

func TestMaintenanceFromAfarOutlastsABootAndACancel(t *testing.T) {
	l := start(t, lab.Site{Bare: true})
	n3 := l.Node("n3")
	assert.Contains(t, afar(t, l, 0, "maintenance", "start", "--node", "n3", "--reason", "disk swap"), "zedkube maintenance end --node n3")
	n3.Reboot()
	l.Await("n3 has booted", func() bool { return n3.History().Boots == 1 })
	assert.Contains(t, afar(t, l, 0, "cancel", "--all"), "stays out for its maintenance")
	l.Hold("n3 stays out", 2*time.Second, func() bool { return n3.History().Cordoned })

	afar(t, l, 0, "maintenance", "end", "--node", "n3")
	assert.False(t, n3.Object().Spec.Unschedulable)
	awaitEntries(l, "Succeeded")
	l.AwaitNoMarks()
	afar(t, l, 0, "maintenance", "end", "--all") // there is none to end
}

func TestMaintenanceOnTheNodeItself(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3 := l.Node("n3")
	ends(t, l, n3.StartCLI("maintenance", "start"), 0)
	assert.Contains(t, ends(t, l, n3.StartCLI("cancel"), 0), "stays out")
	ends(t, l, n3.StartCLI("reboot"), 0)
	l.Await("n3 has booted", func() bool { return n3.History().Boots == 1 })
	l.Hold("n3 stays out", 2*time.Second, func() bool { return n3.History().Cordoned })
	ends(t, l, n3.StartCLI("maintenance", "end"), 0)
	assert.False(t, n3.Object().Spec.Unschedulable)
	l.AwaitNoMarks()
}

func TestARetiredNodeKeepsNothingAndHoldsNobodyUpOnceDeleted(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Nodes: []string{"n1", "n2", "n3", "n4"}, Etcd: []string{"n1", "n2", "n3", "n4"},
		VMs: []lab.VM{{Name: "db", Node: "n3"}}, Volumes: []lab.Volume{{Name: "db"}}})
	output := afar(t, l, 0, "retire", "--node", "n3", "--yes")
	assert.Contains(t, output, "etcd has 4 members now, and will have 3")
	assert.Contains(t, output, "kubectl delete node n3")
	assert.NotEqual(t, "n3", l.VM("db").Node)
	assert.Equal(t, lab.Copies{"n1": lab.Healthy, "n2": lab.Healthy, "n4": lab.Healthy}, l.Volume("db").Copies)

	n3 := l.Node("n3")
	n3.KillAgent()
	n3.Delete()
	afar(t, l, 0, "reboot", "--node", "n2")
	l.AwaitNoMarks()
}
