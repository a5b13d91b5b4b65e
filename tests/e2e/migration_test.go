package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestMigrationsThatStallOrOutliveACancel(t *testing.T) {
	l := start(t, lab.Site{Agents: []string{"n3"}, VMs: []lab.VM{
		{Name: "late", Node: "n3", TooLateToAbort: true},
		{Name: "external", Node: "n3", Strategy: virtv1.EvictionStrategyExternal},
		{Name: "visitor", Node: "n1", Strategy: virtv1.EvictionStrategyNone, FailFirst: 1}}})
	n3 := l.Node("n3")

	t.Log("a cancel clears the evacuation mark, and ends only when its migration has")
	l.PauseMigrations(true)
	cli(t, n3, 0, "drain", "--no-wait")
	l.AwaitMigration("late", virtv1.MigrationRunning)
	l.Await("external is marked", func() bool { return l.VM("external").Evacuating })
	cancel := n3.StartCLI("cancel")
	n3.AwaitBlocker(ds.ReasonRestoring, "late")
	l.Await("the mark is cleared", func() bool { return !l.VM("external").Evacuating })
	l.Hold("the cancel waits", time.Second, func() bool { return len(cancel) == 0 && n3.Status().Phase == ds.BackingOut })
	l.PauseMigrations(false)
	require.Zero(t, (<-cancel).ExitCode)
	assert.Equal(t, 1, l.VM("late").Migrations)
	assert.Empty(t, n3.AwaitPhase(ds.Idle).Warnings)
	l.AwaitNoMarks()

	t.Log("a selector that a migration has left on a launcher does not bind the VM")
	const onlyHere = virtv1.CPUModelLabel + "Icelake-Server"
	n3.Label(onlyHere, "true")
	l.Migrate("external", "n1")
	for attempt := 1; attempt <= 2; attempt++ {
		l.MigrateTo("visitor", map[string]string{onlyHere: "true"})
		l.Await("the migration ends", func() bool { return l.VM("visitor").Attempts == attempt && !l.VM("visitor").Migrating })
	}
	l.ChangeVM("visitor", func(vm *lab.VM) { vm.FailFirst = 1 })
	l.AddVMs(lab.VM{Name: "lonely", Node: "n3", Beside: "cache"}, lab.VM{Name: "large", Node: "n3", OverQuota: true})
	assert.Contains(t, cliJSON[forecast](t, n3, 0, "plan").Items, planned{"migrate", "visitor"})

	t.Log("migrations that get no target pod, or no node for it, say why and let it pass")
	n3.OrderReboot()
	assert.Contains(t, n3.AwaitBlocker(ds.ReasonMigrationUnplaced, "lonely").Message, "pod affinity")
	assert.Contains(t, n3.AwaitBlocker(ds.ReasonMigrationUnplaced, "large").Message, "Quota")
	l.Await("visitor moves on", func() bool { return l.VM("visitor").Migrations == 2 })
	l.ChangeVM("large", func(vm *lab.VM) { vm.OverQuota = false })
	l.Deploy(lab.App{Name: "cache", Node: "n1"})
	settled(l, n3, 1)
	for _, name := range []string{"visitor", "lonely", "large"} {
		assert.Zero(t, l.VM(name).Stops, name)
		assert.Empty(t, orphanedLaunchers(t, l, name))
	}
}

// orphanedLaunchers names the VM's finished launchers that KubeVirt will never collect, because their migration is gone.
func orphanedLaunchers(t *testing.T, l *lab.Lab, vm string) (names []string) {
	migrations, err := l.KubeVirt.VirtualMachineInstanceMigrations(lab.Namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, pod := range l.Launchers(vm) {
		collected := slices.ContainsFunc(migrations.Items, func(m virtv1.VirtualMachineInstanceMigration) bool {
			state := m.Status.MigrationState
			return state != nil && (state.Failed && state.TargetPod == pod.Name || !state.Failed && state.SourcePod == pod.Name)
		})
		if pod.Status.Phase != corev1.PodRunning && !collected {
			names = append(names, pod.Name)
		}
	}
	return names
}
