package e2e

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// n1 and n2 have both had an outage. Longhorn rebuilds them from n3, one after the other.
func TestRebootWaitsForEveryRebuild(t *testing.T) {
	l := start(t, lab.Site{
		VMs:     []lab.VM{{Name: "db", Node: "n3"}, {Name: "cam", Node: "n1"}},
		Volumes: []lab.Volume{{Name: "db"}, {Name: "records", AttachedTo: "n1", RebuildTime: 3 * time.Second, Copies: lab.Copies{"n1": lab.Rebuilding, "n2": lab.Failed, "n3": lab.Healthy}}},
		Apps:    []lab.App{{Name: "web", Node: "n3", Replicas: 3, MinAvailable: 2}, {Name: "logs"}},
	})
	n3, daemon := l.Node("n3"), l.ReadyPods("logs", "n3")[0].UID
	l.PauseRebuilds(true)
	n3.OrderReboot()

	blocker := n3.AwaitBlocker(drainstatus.ReasonRebuildInProgress, "records")
	assert.Contains(t, blocker.Message, "n1")
	assert.NotNil(t, blocker.Percent)
	l.Await("db moves while the storage is awaited", func() bool { return l.VM("db").Migrations == 1 })
	assert.Len(t, l.ReadyPods("web", "n3"), 3, "pods stay until the storage is clear")
	assert.Contains(t, n3.CLI("status").Stdout, "records")

	l.PauseRebuilds(false)
	n3.AwaitOff()
	copies := l.Volume("records").Copies
	assert.Equal(t, []lab.State{lab.Healthy, lab.Healthy}, []lab.State{copies["n1"], copies["n2"]})

	l.PauseRebuilds(true)
	n3.AwaitBack(1)
	l.Await("n3 is being rebuilt", func() bool { return l.Volume("records").Copies["n3"] == lab.Rebuilding })
	l.Hold("n3 keeps its turn meanwhile", time.Second, func() bool { return n3.Status().HasTurn })
	l.PauseRebuilds(false)
	n3.AwaitPhase(drainstatus.Idle)
	l.AwaitNoMarks()

	assert.Equal(t, []lab.Action{lab.Reboot}, n3.History().Actions)
	assert.Zero(t, l.VM("cam").Attempts)
	assert.Empty(t, l.Pods("web", "n3"))
	assert.Equal(t, daemon, l.ReadyPods("logs", "n3")[0].UID, "a DaemonSet's pod is left alone")
}

func TestEachVMGetsItsDue(t *testing.T) {
	const ifPossible = virtv1.EvictionStrategyLiveMigrateIfPossible
	moving := []lab.VM{
		{Name: "plain", Node: "n3", Strategy: virtv1.EvictionStrategyNone},
		{Name: "flaky", Node: "n3", FailFirst: 1},
		{Name: "plugged", Node: "n3", Hotplug: true},
		{Name: "external", Node: "n3", Strategy: virtv1.EvictionStrategyExternal},
	}
	stopping := []lab.VM{
		{Name: "always", Node: "n3", Strategy: ifPossible, HostDevice: true},
		{Name: "running", Node: "n3", Strategy: virtv1.EvictionStrategyNone, Pinned: true, UseRunning: true},
		{Name: "rerun", Node: "n3", Strategy: ifPossible, HostDevice: true, RunStrategy: virtv1.RunStrategyRerunOnFailure},
		{Name: "manual", Node: "n3", Strategy: ifPossible, HostDevice: true, RunStrategy: virtv1.RunStrategyManual},
		{Name: "once", Node: "n3", Strategy: ifPossible, HostDevice: true, RunStrategy: virtv1.RunStrategyOnce},
		{Name: "ownerless", Node: "n3", Strategy: ifPossible, HostDevice: true, Ownerless: true},
		{Name: "told", Node: "n3", MachineAnnotations: map[string]string{"zedkube.io/drain-policy": "stop"}},
	}
	l := start(t, lab.Site{VMs: append(append([]lab.VM{{Name: "plc", Node: "n1", HostDevice: true}}, moving...), stopping...)})
	n1, n3 := l.Node("n1"), l.Node("n3")

	// n1 cannot go, and must not keep n3 from its turn.
	n1.Request("zedagent", drainstatus.RequestedByDeviceOp)
	n1.AwaitBlocker(drainstatus.ReasonCannotMove, "plc")
	n3.OrderReboot()
	l.Await("the external VM is evicted", func() bool { return l.VM("external").Evacuating })
	assert.Zero(t, l.VM("external").Attempts, "its own controller moves it")
	assert.Zero(t, l.VM("always").Stops, "downtime starts last")
	l.Migrate("external", "n2")
	n3.AwaitBack(1)

	for _, vm := range moving {
		h := l.VM(vm.Name)
		assert.Equal(t, []int{1, 0}, []int{h.Migrations, h.Stops}, "migrations and stops of %s", vm.Name)
	}
	n3.AwaitPhase(drainstatus.Idle)
	for _, vm := range stopping {
		l.Await(vm.Name+" runs again", func() bool { return l.VM(vm.Name).Node != "" })
		h := l.VM(vm.Name)
		assert.Equal(t, []int{0, 1}, []int{h.Attempts, h.Stops}, "migrations and stops of %s", vm.Name)
		if !vm.Ownerless {
			l.Await(vm.Name+" has its run strategy back", func() bool { return hasFirstRunStrategy(t, l, vm) })
		}
	}
	assert.Equal(t, lab.VMHistory{Node: "n1"}, l.VM("plc"))
	assert.False(t, n1.History().Cordoned)
	n1.Withdraw("zedagent")
	l.AwaitNoMarks()
}

func TestBareClusterGainsKubeVirtAndLonghorn(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3 := l.Node("n3")
	n3.OrderReboot()
	n3.AwaitBack(1)
	n3.AwaitPhase(drainstatus.Idle)

	l.InstallLonghorn(lab.Volume{Name: "db"}, lab.Volume{Name: "records", AttachedTo: "n1",
		Copies: lab.Copies{"n1": lab.Rebuilding, "n2": lab.Healthy, "n3": lab.Healthy}, RebuildTime: time.Minute})
	l.PauseRebuilds(true)
	l.InstallKubeVirt(lab.VM{Name: "db", Node: "n3"})
	n3.OrderReboot()
	n3.AwaitBlocker(drainstatus.ReasonRebuildInProgress, "records")
	l.Await("db moves", func() bool { return l.VM("db").Migrations == 1 })
	assert.Equal(t, []lab.Action{lab.Reboot}, n3.History().Actions)
}

func hasFirstRunStrategy(t *testing.T, l *lab.Lab, vm lab.VM) bool {
	machine, err := l.KubeVirt.VirtualMachines(lab.Namespace).Get(t.Context(), vm.Name, metav1.GetOptions{})
	require.NoError(t, err)
	strategy, err := machine.RunStrategy()
	require.NoError(t, err)
	return strategy == cmp.Or(vm.RunStrategy, virtv1.RunStrategyAlways) && vm.UseRunning == (machine.Spec.RunStrategy == nil)
}
