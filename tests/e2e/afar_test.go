package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/tests/lab"
)

// startAfar runs a command as from a laptop: with a kubeconfig that does not go through any node.
func startAfar(l *lab.Lab, args ...string) <-chan lab.Result {
	return l.Node("n1").StartCLI(append(args, "--kubeconfig", filepath.Join(l.Dir, "admin.kubeconfig"))...)
}

// ends waits for a command that must exit with that code, and returns all that it has printed.
func ends(t *testing.T, l *lab.Lab, command <-chan lab.Result, code int) string {
	t.Helper()
	l.Await("the command ends", func() bool { return len(command) > 0 })
	result := <-command
	output := result.Stdout + result.Stderr
	t.Log(output)
	require.Equal(t, code, result.ExitCode)
	return output
}

func afar(t *testing.T, l *lab.Lab, code int, args ...string) string {
	t.Helper()
	return ends(t, l, startAfar(l, args...), code)
}

// entryStates gives the states of the only NodeOperation's entries, by node.
func entryStates(l *lab.Lab) string {
	return kubectlAfar(l, "get", "nodeop", "-o", "jsonpath={.items[*].status.nodes[*].state}").Stdout
}

// kubectlAfar works while n1 is down.
func kubectlAfar(l *lab.Lab, args ...string) lab.Result {
	return l.Node("n1").Kubectl(append(args, "--kubeconfig", filepath.Join(l.Dir, "admin.kubeconfig"))...)
}

func awaitEntries(l *lab.Lab, states string) {
	l.Await("the order's entries are "+states, func() bool { return entryStates(l) == states })
}

func TestAnOrderThatNoAgentTakesUpIsDeleted(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{}})
	output := afar(t, l, 1, "reboot", "--node", "n3")
	assert.Regexp(t, "no agent has taken up the reboot of n3: no agent has reported on n3. The NodeOperation .* is deleted", output)
	assert.Empty(t, kubectl(t, l, "get", "nodeop", "-o", "name"))

	n3 := l.Node("n3")
	n3.StartAgent()
	afar(t, l, 0, "cancel", "--node", "n3") // an answer shows that it has read the cluster
	assert.Zero(t, n3.History().Cordons)
}

func TestAUserWhoMayNotInstallTheCRDIsToldHow(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{}})
	n1 := l.Node("n1")
	n1.API.Inject(lab.Fault{Match: lab.On("", "customresourcedefinitions"), Status: http.StatusForbidden})
	command := n1.StartCLI("reboot", "--node", "n2", "--kubeconfig", n1.Path("admin.kubeconfig"))
	assert.Contains(t, ends(t, l, command, 1), "zedkube crd | kubectl apply --server-side --force-conflicts -f - --kubeconfig ")

	n1.WriteFile("crd.yaml", cli(t, n1, 0, "crd"))
	require.Zero(t, kubectlAfar(l, "apply", "--server-side", "-f", n1.Path("crd.yaml")).ExitCode)
	require.Zero(t, kubectlAfar(l, "wait", "--for=condition=Established", "crd/nodeoperations.zedkube.io").ExitCode)
	command = n1.StartCLI("shutdown", "--node", "n2", "--deadline", "5m", "--no-wait", "--kubeconfig", n1.Path("admin.kubeconfig"))
	assert.Contains(t, ends(t, l, command, 0), "n2 may stay on")
}

func TestACommandUpgradesAnOlderCRDAndLeavesANewerOne(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{}})
	installOrders(t, l)
	for revision, replaced := range map[string]bool{"0": true, "1000": false} {
		kubectl(t, l, "annotate", "--overwrite", "crd/nodeoperations.zedkube.io", "zedkube.io/schema-revision="+revision)
		afar(t, l, 0, "shutdown", "--node", "n2", "--deadline", "5m", "--no-wait")
		now := kubectl(t, l, "get", "crd/nodeoperations.zedkube.io", "-o", `jsonpath={.metadata.annotations.zedkube\.io/schema-revision}`)
		assert.Equal(t, replaced, now != revision)
	}
}
