package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fakecore "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zedkube/zedkube/internal/model"
)

func TestTheDrainTaintComesAndGoesBesideOtherTaints(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	for _, others := range [][]corev1.Taint{nil, {{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}} {
		tracker := clienttesting.NewObjectTracker(scheme, nil)
		require.NoError(t, tracker.Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}, Spec: corev1.NodeSpec{Taints: others}}))
		core := &fakecore.FakeCoreV1{Fake: &clienttesting.Fake{}}
		core.AddReactor("*", "nodes", clienttesting.ObjectReaction(tracker))
		client := Client{core: core}
		taintsAfter := func(tainted bool) []corev1.Taint {
			require.NoError(t, client.PatchNode(t.Context(), "n1", "", model.PatchNode{Tainted: &tainted}))
			node, err := core.Nodes().Get(t.Context(), "n1", metav1.GetOptions{})
			require.NoError(t, err)
			return node.Spec.Taints
		}
		assert.ElementsMatch(t, append(others, drainTaint()), taintsAfter(true))
		assert.ElementsMatch(t, append(others, drainTaint()), taintsAfter(true))
		assert.ElementsMatch(t, others, taintsAfter(false))
	}
}
