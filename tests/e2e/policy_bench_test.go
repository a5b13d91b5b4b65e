package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zedkube/zedkube/tests/lab"
)

// BenchmarkPolicy times the writes for which the admission policy runs once for each pod or Node.
func BenchmarkPolicy(b *testing.B) {
	const pods, nodes = 1000, 100
	l := lab.Start(b, lab.Site{Nodes: []string{"n1"}, Agents: []string{}, Bare: true})
	ctx, create := b.Context(), metav1.CreateOptions{}
	for i := range pods {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", i)},
			Spec: corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "c", Image: "none"}}}}
		_, err := l.Kube.CoreV1().Pods("apps").Create(ctx, pod, create)
		require.NoError(b, err)
	}
	for i := range nodes - 1 {
		_, err := l.Kube.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("peer", i)}}, create)
		require.NoError(b, err)
	}
	_, err := l.Kube.CoordinationV1().Leases("kube-system").Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "zedkube-turns"}}, create)
	require.NoError(b, err)

	measure := func(b *testing.B) {
		for name, w := range map[string]write{
			"eviction": {method: "POST", path: podsPath + "/p0/eviction", body: "{apiVersion: policy/v1, kind: Eviction, metadata: {name: p0}}"},
			"turn":     {method: "PATCH", path: leasesPath + "/zedkube-turns", body: "metadata: {annotations: {turn.zedkube.io/n1: t}}"},
		} {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, w.try(b, l.Kube))
				}
			})
		}
	}
	b.Run("with", measure)
	agent := withToken(b, l, "")
	require.NoError(b, l.Kube.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	l.Await("the policy is gone", func() bool { return write{method: "DELETE", path: podsPath + "/p0"}.try(b, agent) == nil })
	b.Run("without", measure)
}
