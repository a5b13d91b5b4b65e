package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/tests/lab"
)

// The test follows the printed steps as an operator would, and plays k3s's member controller on a real etcd.
func TestTheClosingStepsForTwoOfThreeServersKeepEtcdAlive(t *testing.T) {
	servers := []string{"n1", "n2", "n3"}
	l := start(t, lab.Site{Bare: true, AllowHarms: []lab.Harm{lab.TwoNodesDown}})
	for _, n := range l.Nodes() { // not by Site.Etcd, whose model knows no removal of a member
		n.Label("node-role.kubernetes.io/etcd", "true")
	}
	etcd := l.StartEtcdCluster(servers...)
	output := afar(t, l, 0, "retire", "--node", "n2,n3", "--yes")
	_, steps, found := strings.Cut(output, "To finish")
	require.True(t, found)

	stop := regexp.MustCompile(`^\d+\. Stop Kubernetes on (\w+)`)
	for line := range strings.Lines(steps) {
		words := strings.Fields(strings.ReplaceAll(line, "'", ""))
		switch match := stop.FindStringSubmatch(line); {
		case match != nil:
			etcd.Stop(match[1])
			l.Node(match[1]).Lose()
		case strings.HasPrefix(line, "  kubectl "):
			result := l.Node("n1").Kubectl(words[1:]...)
			require.Zero(t, result.ExitCode, line+result.Stderr)
			if words[1] == "annotate" {
				removeIfAsked(t, l, etcd, words[3])
			}
		default:
			continue
		}
		l.Await("etcd takes a write after: "+line, func() bool { return etcd.TakesWrites("n1") })
	}
	require.Equal(t, "node/n1\n", kubectlAfar(l, "get", "nodes", "-o", "name").Stdout)

	t.Log("the server that stays misses neither")
	afar(t, l, 0, "drain", "--node", "n1")
	afar(t, l, 0, "cancel", "--node", "n1")
	l.AwaitNoMarks()
}

func TestRetireNamesALocalVolumeAndOrdersNothing(t *testing.T) {
	l := start(t, lab.Site{Bare: true})
	n3 := l.Node("n3")
	n3.WriteFile("volume.yaml", `
apiVersion: v1
kind: PersistentVolume
metadata: {name: pvc-1}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /var/lib/archive}
  claimRef: {namespace: apps, name: archive}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n3]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: apps, name: archive}
spec: {accessModes: [ReadWriteOnce], volumeName: pvc-1, storageClassName: "", resources: {requests: {storage: 1Gi}}}
`)
	require.Zero(t, kubectlAfar(l, "apply", "-f", n3.Path("volume.yaml")).ExitCode)
	require.Regexp(t, `n3: PersistentVolume pvc-1: .*apps/archive`, afar(t, l, 1, "retire", "--node", "n2,n3", "--yes"))
	require.Contains(t, ends(t, l, n3.StartCLI("retire", "--yes"), 1), "apps/archive")
	require.Empty(t, entryStates(l))
	require.Empty(t, n3.Status().Requests)
}

func removeIfAsked(t *testing.T, l *lab.Lab, etcd *lab.EtcdCluster, name string) {
	node := l.Node(name)
	require.Equal(t, "true", node.Object().Annotations["etcd.k3s.cattle.io/remove"])
	l.Await("etcd removes "+name, func() bool { return etcd.Remove("n1", name) })
	node.Annotate("etcd.k3s.cattle.io/removed-node-name", name+"-1a2b3c4d")
}
