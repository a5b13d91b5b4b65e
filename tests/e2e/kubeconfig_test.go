package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/zedkube/zedkube/tests/lab"
)

// removeRBAC leaves the cluster as it is before zedkube is installed.
func removeRBAC(t *testing.T, n *lab.Node) {
	asAdmin(t, n, "delete", "serviceaccounts,rolebindings,clusterrolebindings", "--all-namespaces", "--selector", "app.kubernetes.io/component=zedkube-node")
	result := n.Kubectl("delete", "-f", confDir+"kubernetes/rbac.yaml", "-f", confDir+"kubernetes/policy.yaml",
		"-f", confDir+"kubernetes/grant-copy-volumes.yaml", "-f", confDir+"kubernetes/grant-stop-workloads.yaml", "-f", confDir+"kubernetes/grant-create-pods.yaml")
	require.Zero(t, result.ExitCode, result.Stderr)
}

func TestAWorkersKubeconfigHasTheAgentsRoleAndNoMore(t *testing.T) {
	l := start(t, lab.Site{Nodes: []string{"n1"}, Agents: []string{}, Bare: true})
	l.StartTokenController()
	n1 := l.Node("n1")
	removeRBAC(t, n1)
	admin := filepath.Join(l.Dir, "admin.kubeconfig")
	file := n1.Path("worker.kubeconfig")
	write := func(args ...string) lab.Result {
		return n1.CLI(append([]string{"kubeconfig", "--kubeconfig", admin, "--node", "n1"}, args...)...)
	}

	result := write(file)
	assert.Equal(t, 2, result.ExitCode, "a worker cannot use the administrator's loopback address")
	assert.Contains(t, result.Stderr, "--server")
	assert.Contains(t, write(admin, "--server", l.REST.Host).Stderr, "name another file")
	assert.Contains(t, write(file, "--server", l.REST.Host, "--namespace", "apps").Stderr, "no ServiceAccount apps/zedkube")
	assert.Contains(t, write(file, "--server", l.REST.Host, "--grant", "all").Stderr, "copy-volumes")
	assert.Contains(t, n1.CLI("kubeconfig", file, "--kubeconfig", admin, "--server", l.REST.Host).Stderr, "name the node with --node")
	assert.NoFileExists(t, file)

	result = write(file, "--server", l.REST.Host)
	require.Zero(t, result.ExitCode, result.Stderr)
	assert.Contains(t, result.Stderr, "Created the ServiceAccount")
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Equal(t, readFile(t, n1, "worker.kubeconfig"), write("-", "--server", l.REST.Host).Stdout, "a second run gives the same token")
	doctorSays := func(text string) func() bool {
		return func() bool { return strings.Contains(n1.CLI("doctor", "--kubeconfig", file).Stdout, text) }
	}
	l.Await("the policy is in force", doctorSays("admission policy: it keeps this token to n1"))
	report := cli(t, n1, 0, "doctor", "--kubeconfig", file)
	assert.Regexp(t, `permissions: all \d+ are granted`, report)
	assert.Equal(t, 3, strings.Count(report, "it is not granted"), report)

	require.Zero(t, write(file, "--server", l.REST.Host, "--grant", "copy-volumes").ExitCode)
	l.Await("the node has the role", doctorSays("zedkube-copy-volumes: it is granted"))

	// Other nodes may still have tokens that the policy would refuse.
	asAdmin(t, n1, "delete", "-f", confDir+"kubernetes/policy.yaml")
	assert.Contains(t, write(file, "--server", l.REST.Host).Stderr, "The admission policy is not installed")
	l.Await("doctor misses the policy", doctorSays("admission policy: it is not in force"))

	config, err := clientcmd.BuildConfigFromFlags("", file)
	require.NoError(t, err)
	worker, err := kubernetes.NewForConfig(config)
	require.NoError(t, err)
	_, err = worker.CoreV1().Secrets("kube-system").List(t.Context(), metav1.ListOptions{})
	assert.True(t, apierrors.IsForbidden(err), err)

	// The API server authorizes this path by another name than KubeVirt does. No virt-api stands behind it here.
	const cancelEvacuation = "/apis/subresources.kubevirt.io/v1/namespaces/apps/virtualmachineinstances/db/evacuate/cancel"
	err = worker.Discovery().RESTClient().Put().AbsPath(cancelEvacuation).Do(t.Context()).Error()
	assert.True(t, apierrors.IsNotFound(err), err)

	require.NoError(t, l.Kube.CoreV1().Secrets("kube-system").Delete(t.Context(), "zedkube-node-n1", metav1.DeleteOptions{}))
	l.Await("the token is revoked", func() bool {
		_, err := worker.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		return apierrors.IsUnauthorized(err)
	})
}
