package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestDamagedStopMarkIsRepairedOrNamed(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"},
		VMs: []lab.VM{{Name: "gpu", Node: "n3", Strategy: virtv1.EvictionStrategyNone, HostDevice: true}}})
	n3 := l.Node("n3")
	cli(t, n3, 0, "drain")
	_, err := l.KubeVirt.VirtualMachines(lab.Namespace).Patch(t.Context(), "gpu", types.MergePatchType,
		[]byte(`{"metadata": {"annotations": {"zedkube.io/stopped": "{"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	n3.RestartAgent() // so that the agent has seen only the damaged mark
	n3.AwaitPhase(ds.Complete)
	cli(t, n3, 0, "cancel")
	l.Await("gpu runs, or a warning names it", func() bool {
		return l.VM("gpu").Node != "" || slices.Contains(reasons(n3.Status().Warnings), ds.ReasonMarkDamaged)
	})
}

// The volume must go offline with n3, and one pod of a StatefulSet cannot be stopped alone.
func TestPlanAgreesWithTheRunAboutAStatefulSet(t *testing.T) {
	db := lab.App{Name: "db", Node: "n1", Volume: "data", StatefulSet: true, Replicas: 2}
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"}, AllowHarms: []lab.Harm{lab.VolumeOffline},
		Apps:    []lab.App{db},
		Volumes: []lab.Volume{{Name: "data", Copies: onlyOnN3(), Annotations: lastCopy("allow")}}})
	n3 := l.Node("n3")

	foreseen := cliJSON[forecast](t, n3, 3, "plan")
	require.Len(t, foreseen.Blockers, 1)
	cli(t, n3, 0, "reboot", "--no-wait")
	blocker := n3.AwaitBlocker(ds.ReasonVolumeAttached, "data")
	assert.Equal(t, blocker.Reason, foreseen.Blockers[0].Reason)
	assert.Equal(t, blocker.Message, foreseen.Blockers[0].Message)
	cli(t, n3, 0, "cancel")
	assert.Zero(t, n3.History().Cordons)

	t.Log("with one pod, both go ahead")
	db.Replicas = 1
	l.Deploy(db)
	assert.True(t, cliJSON[forecast](t, n3, 0, "plan").Safe)
	n3.OrderReboot()
	settled(l, n3, 1)
	l.Await("the pod runs again", func() bool { return len(l.ReadyPods("db", "")) == 1 })
}
