package lab_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/tests/lab"
)

func TestKubeVirtKeepsMigrationsAndNeedsItsPods(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Site{Agents: []string{}, Etcd: []string{"n1"},
		VMs: []lab.VM{{Name: "db", Node: "n2", MigrationTime: 200 * time.Millisecond, FailFirst: 1},
			{Name: "external", Node: "n2", Strategy: virtv1.EvictionStrategyExternal}}})
	ctx, n1 := t.Context(), l.Node("n1")
	migrations := l.KubeVirt.VirtualMachineInstanceMigrations(lab.Namespace)
	list := func() []virtv1.VirtualMachineInstanceMigration {
		all, err := migrations.List(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		return all.Items
	}
	awaitAttempt := func(attempt int) {
		l.Await("the migration ends", func() bool { return l.VM("db").Attempts == attempt && !l.VM("db").Migrating })
	}

	t.Log("a migration passes through each phase, and a failed one leaves its target pod")
	watch, err := migrations.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(t, err)
	l.MigrateTo("db", nil)
	var phases []virtv1.VirtualMachineInstanceMigrationPhase
	for !slices.Contains(phases, virtv1.MigrationFailed) {
		phases = append(phases, (<-watch.ResultChan()).Object.(*virtv1.VirtualMachineInstanceMigration).Status.Phase)
	}
	watch.Stop()
	assert.EqualValues(t, []virtv1.VirtualMachineInstanceMigrationPhase{"", "Pending", "Scheduling", "Scheduled", "PreparingTarget",
		"TargetReady", "Running", "Failed"}, slices.Compact(phases))
	assert.Len(t, l.Launchers("db"), 2)

	t.Log("five finished migrations stay, each with a launcher")
	for attempt := 2; attempt <= 7; attempt++ {
		l.MigrateTo("db", nil)
		awaitAttempt(attempt)
	}
	l.Await("the older ones are collected", func() bool { return len(list()) == 5 && len(l.Launchers("db")) == 6 })

	t.Log("a deleted migration stays until it has ended, may succeed, and leaves its launcher")
	l.ChangeVM("db", func(vm *lab.VM) { vm.TooLateToAbort = true })
	l.PauseMigrations(true)
	l.MigrateTo("db", nil)
	l.AwaitMigration("db", virtv1.MigrationRunning)
	require.NoError(t, migrations.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	assert.Len(t, list(), 1)
	l.PauseMigrations(false)
	l.Await("it is gone", func() bool { return len(list()) == 0 })
	assert.Equal(t, 7, l.VM("db").Migrations)
	assert.Len(t, l.Launchers("db"), 7)

	t.Log("a quota's refusal is a condition, and an annotation limits the wait for a node")
	l.ChangeVM("db", func(vm *lab.VM) { vm.OverQuota = true })
	l.Migrate("db", "nowhere")
	l.Await("the quota refuses", func() bool { return len(list()[0].Status.Conditions) == 1 })
	assert.Equal(t, virtv1.VirtualMachineInstanceMigrationRejectedByResourceQuota, list()[0].Status.Conditions[0].Type)
	l.ChangeVM("db", func(vm *lab.VM) { vm.OverQuota = false })
	l.AwaitMigration("db", virtv1.MigrationScheduling)
	_, err = migrations.Patch(ctx, list()[0].Name, types.MergePatchType,
		[]byte(`{"metadata": {"annotations": {"kubevirt.io/migrationUnschedulablePodTimeoutSeconds": "1"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	awaitAttempt(9)

	t.Log("an evacuation can be cancelled")
	assert.NotZero(t, n1.Kubectl("drain", "n2", "--force", "--delete-emptydir-data", "--timeout=1s",
		"--pod-selector=kubevirt.io/created-by="+l.Launchers("external")[0].Labels[virtv1.CreatedByLabel]).ExitCode)
	assert.True(t, l.VM("external").Evacuating)
	require.NoError(t, l.Kube.Discovery().RESTClient().Put().Body([]byte(`{"evacuationNodeName": "n2"}`)).
		AbsPath("/apis/subresources.kubevirt.io/v1/namespaces/apps/virtualmachineinstances/external/evacuate/cancel").Do(ctx).Error())
	assert.False(t, l.VM("external").Evacuating)

	t.Log("virt-controller fits only the server, and without it nothing moves")
	n1.Cordon(true)
	require.NoError(t, l.Kube.CoreV1().Pods("kubevirt").DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: "kubevirt.io=virt-controller"}))
	l.Await("it is down", func() bool { return len(l.ReadyPods("virt-controller", "")) == 0 })
	l.MigrateTo("external", map[string]string{corev1.LabelHostname: "n3"})
	l.Hold("the migration is not taken up", time.Second, func() bool { return l.VM("external").Attempts == 0 })
	n1.Cordon(false)
	l.Await("the VM moves", func() bool { return l.VM("external").Node == "n3" })
}
