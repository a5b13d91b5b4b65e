package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// startBarePod runs a pod without a controller on n3.
func startBarePod(t *testing.T, l *lab.Lab, name string, volumes ...corev1.Volume) types.UID {
	t.Helper()
	pod, err := l.Kube.CoreV1().Pods(lab.Namespace).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
		Spec:       corev1.PodSpec{NodeName: "n3", Containers: []corev1.Container{{Name: "main", Image: "v1"}}, Volumes: volumes},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	awaitPod(l, name)
	return pod.UID
}

func awaitPod(l *lab.Lab, app string) (uid types.UID) {
	l.Await(app+" runs on n3", func() bool {
		for _, pod := range l.ReadyPods(app, "n3") {
			uid = pod.UID
		}
		return uid != ""
	})
	return uid
}

func TestPodsWithoutAControllerOutliveAReboot(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"}, Volumes: []lab.Volume{{Name: "history"}}, AllowHarms: []lab.Harm{lab.Forbidden}})
	n3 := l.Node("n3")
	modbus := startBarePod(t, l, "modbus")
	logger := startBarePod(t, l, "logger", corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "history-claim"}}})
	l.Await("Longhorn reports the attached volume", func() bool { return n3.CLI("plan").ExitCode == 0 })
	assert.Regexp(t, `(?s)Would stop.*logger.*modbus.*it\s+stays`, cli(t, n3, 0, "plan"))

	t.Log("one stays, and the one whose volume must detach is made again")
	n3.OrderReboot()
	settled(l, n3, 1)
	assert.Equal(t, modbus, awaitPod(l, "modbus"))
	successor := awaitPod(l, "logger")
	assert.NotEqual(t, logger, successor)
	assert.Empty(t, l.Harms())

	t.Log("without the right to create pods, that one stays too")
	l.Revoke("create-pods")
	cli(t, n3, 0, "drain")
	assert.Equal(t, []ds.Reason{ds.ReasonPodStays, ds.ReasonPodStays}, reasons(n3.AwaitPhase(ds.Complete).Warnings))
	assert.Equal(t, successor, awaitPod(l, "logger"))
	assert.Equal(t, "n3", l.Volume("history").AttachedTo)
}

func TestARetirementWaitsUntilALocalVolumeIsDeleted(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3, volumes := l.Node("n3"), l.Kube.CoreV1().PersistentVolumes()
	onN3 := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"n3"}}
	_, err := volumes.Create(t.Context(), &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-1"}, Spec: corev1.PersistentVolumeSpec{
		Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/srv/archive"}},
		ClaimRef:               &corev1.ObjectReference{Namespace: lab.Namespace, Name: "archive"},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onN3}}}}},
	}}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Contains(t, cli(t, n3, 0, "plan"), "apps/archive")
	assert.Contains(t, cli(t, n3, 0, "doctor"), "local volumes")

	installOrders(t, l)
	require.Zero(t, applyOrder(l, "bye", "operation: retire, nodes: [n3]").ExitCode)
	assert.Contains(t, n3.AwaitBlocker(ds.ReasonLocalData, "pv-1").Message, "apps/archive")
	assert.False(t, n3.Object().Spec.Unschedulable)

	require.NoError(t, volumes.Delete(t.Context(), "pv-1", metav1.DeleteOptions{}))
	// The lab runs no controller that would remove the volume's finalizer.
	kubectlAfar(l, "patch", "pv", "pv-1", "--type", "merge", "-p", `{"metadata": {"finalizers": null}}`)
	l.Await("the node has retired", func() bool { return entryStates(l) == "Succeeded" })
}
