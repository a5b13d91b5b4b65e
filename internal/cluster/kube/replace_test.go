package kube

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/zedkube/zedkube/internal/model"
)

func TestWhichPortsAPodTakesOnItsNode(t *testing.T) {
	pod := parsePod(t, `spec:
  initContainers: [{ports: [{hostPort: 1}]}, {restartPolicy: Always, ports: [{hostPort: 2, protocol: UDP, hostIP: 127.0.0.1}]}]
  containers: [{ports: [{containerPort: 3}, {hostPort: 4, protocol: TCP, hostIP: 0.0.0.0}]}]`)
	assert.Equal(t, []model.HostPort{{IP: "127.0.0.1", Protocol: "UDP", Port: 2}, {Protocol: "TCP", Port: 4}}, hostPortsOf(pod))
}

func TestWhichClaimsExcludeASuccessor(t *testing.T) {
	ref := model.Ref{Name: "data"}
	pod := Pod{Pod: model.Pod{Claims: []model.Ref{ref}}}
	assert.True(t, pod.ExcludesSuccessor([]Claim{{Ref: ref}}))
	assert.True(t, pod.ExcludesSuccessor(nil), "its claim is unknown")
	assert.False(t, pod.ExcludesSuccessor([]Claim{{Ref: ref, Shared: true}}))
	assert.False(t, pod.ExcludesSuccessor([]Claim{{Ref: ref, Ephemeral: true}}))
}

func TestWhichClaimsSeveralNodesCanMount(t *testing.T) {
	for text, want := range map[string]bool{
		`accessModes: [ReadWriteMany]`:                    true,
		`accessModes: [ReadOnlyMany]`:                     true,
		`accessModes: [ReadWriteOnce]`:                    false,
		`accessModes: [ReadWriteOncePod]`:                 false,
		`accessModes: [ReadWriteOnce, ReadOnlyMany]`:      false,
		"accessModes: [ReadWriteMany]\nvolumeMode: Block": false,
	} {
		var claim corev1.PersistentVolumeClaimSpec
		require.NoError(t, yaml.Unmarshal([]byte(text), &claim))
		assert.Equal(t, want, isShared(claim), text)
	}
}

func TestAPodKeepsItsOwnOptionsForArgoCD(t *testing.T) {
	merge := func(values map[string]string, patch map[string]*string) {
		for key, value := range patch {
			if delete(values, key); value != nil {
				values[key] = *value
			}
		}
	}
	for annotations, whileReleased := range map[string]string{
		``:                          "Prune=false",
		argoSync + `: Delete=false`: "Delete=false,Prune=false",
		argoSync + `: Prune=false, ` + argoCompare + `: IgnoreExtraneous`: "Prune=false,Prune=false",
	} {
		p := parsePod(t, fmt.Sprintf(`metadata: {name: dns-h-1, labels: {pod-template-hash: h}, annotations: {%s},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: dns-h, controller: true}]}`, annotations))
		before := maps.Clone(p.Annotations)
		mark := func(to model.Replacement) {
			pod, _ := (&Client{}).convertPod(p)
			patch := marksOf(pod.Mark(to))
			merge(p.Annotations, patch.Annotations)
			merge(p.Labels, patch.Labels)
		}
		mark(model.Released)
		mark(model.Released)
		assert.Equal(t, whileReleased, p.Annotations[argoSync])
		mark(model.TakenBack)
		mark(model.NotReplaced)
		assert.Equal(t, before, p.Annotations)
	}
}

func TestWhichNamespacesAnAntiAffinityCovers(t *testing.T) {
	for term, want := range map[string][]string{``: {"own"}, `namespaces: [a, b]`: {"a", "b"}, `namespaces: [a], namespaceSelector: {}`: nil} {
		terms := antiAffinityOf(parsePod(t, `{metadata: {namespace: own}, spec: {affinity: {podAntiAffinity: {
  preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}], requiredDuringSchedulingIgnoredDuringExecution: [{`+term+`}]}}}}`))
		require.Len(t, terms, 1)
		assert.Equal(t, want, terms[0].Namespaces, term)
	}
}

func TestWhichSelectorsOfANetworkPolicyAreKept(t *testing.T) {
	var policy networkingv1.NetworkPolicy
	require.NoError(t, yaml.Unmarshal([]byte(`metadata: {namespace: own}
spec:
  podSelector: {matchLabels: {pod-template-hash: a}}
  ingress: [{from: [{ipBlock: {}}, {podSelector: {matchLabels: {app: web}}}, {podSelector: {matchLabels: {pod-template-hash: b}}, namespaceSelector: {}}]}]
  egress: [{to: [{podSelector: {matchExpressions: [{key: pod-template-hash, operator: Exists}]}}]}]`), &policy))
	selections, _ := convertNetworkPolicy(&policy)
	var kept []string
	for _, s := range selections {
		kept = append(kept, fmt.Sprint(s.Selector, " in ", s.Namespaces))
	}
	assert.Equal(t, []string{"pod-template-hash=a in [own]", "pod-template-hash=b in []", "pod-template-hash in [own]"}, kept)
}
