package kube

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/zedkube/zedkube/internal/model"
)

func affinity(key, values string) string {
	return fmt.Sprintf("nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}", key, values)
}

func TestWhichVolumesAreLocal(t *testing.T) {
	node := func(name, zone string) Node {
		return Node{Node: model.Node{Name: name, Labels: labels.Set{corev1.LabelHostname: name, "topology.topolvm.io/node": name, "zone": zone}}}
	}
	nodes := []Node{node("n1", "a"), node("n2", "a"), node("n3", "b")}
	const claimed, deleted, retained = ", claimRef: {namespace: apps, name: db}", ", persistentVolumeReclaimPolicy: Delete", ", persistentVolumeReclaimPolicy: Retain"
	onN3 := affinity(corev1.LabelHostname, "n3")
	db := model.Ref{Namespace: "apps", Name: "db"}
	bound := []model.LocalVolume{{Name: "pv", Claim: db}}
	for name, test := range map[string]struct {
		spec, phase string
		ephemeral   bool
		want        []model.LocalVolume
		reachedBy   []string // of the peers, for a user of the claim
	}{
		"local-path":                {spec: onN3 + claimed + deleted, phase: "Bound", want: bound},
		"not yet marked as bound":   {spec: onN3 + claimed + deleted, phase: "Pending", want: bound},
		"a driver's own topology":   {spec: affinity("topology.topolvm.io/node", "n3") + ", csi: {driver: topolvm.io}" + claimed, want: bound},
		"the only node of its zone": {spec: affinity("zone", "b") + claimed, want: bound},
		"its other node is deleted": {spec: affinity(corev1.LabelHostname, "n3, n4") + claimed, want: bound},
		"named by a field": {
			spec: "nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n3]}]}]}}" + claimed, want: bound,
		},
		"released and retained": {
			spec: onN3 + claimed + retained, phase: "Released", want: []model.LocalVolume{{Name: "pv", Claim: db, Released: true}}, reachedBy: []string{"n1", "n2"},
		},
		"retained, and offered again": {spec: onN3 + retained, phase: "Available", want: []model.LocalVolume{{Name: "pv"}}, reachedBy: []string{"n1", "n2"}},
		"released, and to be deleted": {spec: onN3 + claimed + deleted, phase: "Released", reachedBy: []string{"n1", "n2"}},
		"an empty disk":               {spec: onN3 + deleted, phase: "Available", reachedBy: []string{"n1", "n2"}},
		"a pod's scratch space":       {spec: onN3 + claimed + deleted, ephemeral: true, reachedBy: []string{"n1", "n2"}},
		"shared with one peer":        {spec: affinity(corev1.LabelHostname, "n2, n3") + claimed, reachedBy: []string{"n2"}},
		"without an affinity":         {spec: "nfs: {server: s}" + claimed, reachedBy: []string{"n1", "n2"}},
		"Longhorn's":                  {spec: onN3 + ", csi: {driver: driver.longhorn.io}" + claimed, reachedBy: []string{"n1", "n2"}},
	} {
		t.Run(name, func(t *testing.T) {
			var pv corev1.PersistentVolume
			require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {name: pv}, spec: {%s}, status: {phase: %q}}", test.spec, test.phase), &pv))
			var volumes []Volume
			if volume, kept := convertVolume(&pv); kept {
				volumes = append(volumes, volume)
			}
			claims := []Claim{{Ref: db, Volume: "pv", Ephemeral: test.ephemeral}}
			found := VolumesOf(nodes[2], nodes, volumes, claims)
			assert.Equal(t, test.want, found.Local)
			var reachedBy []string
			for _, peer := range nodes[:2] {
				assert.Empty(t, VolumesOf(peer, nodes, volumes, claims).Local, peer.Name)
				if found.Admit(peer, []model.Ref{db}) {
					reachedBy = append(reachedBy, peer.Name)
				}
			}
			assert.Equal(t, test.reachedBy, reachedBy)
		})
	}
}

func TestAClaimIsEphemeralIfAPodControlsIt(t *testing.T) {
	for owner, want := range map[string]bool{"": false, "{kind: Pod, controller: true}": true, "{kind: Pod}": false, "{kind: StatefulSet, controller: true}": false} {
		var pvc corev1.PersistentVolumeClaim
		require.NoError(t, yaml.Unmarshal([]byte("metadata: {ownerReferences: ["+owner+"]}"), &pvc))
		claim, _ := convertClaim(&pvc)
		assert.Equal(t, want, claim.Ephemeral, owner)
	}
}
