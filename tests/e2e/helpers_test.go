package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// manyReboots lifts the reboot limit, for tests that go round often.
const manyReboots = "rebootLimit: {count: 100}\n"

// settled waits until the node has booted that often and nothing is left of its operation.
func settled(l *lab.Lab, n *lab.Node, boots int) ds.DrainStatus {
	n.AwaitBack(boots)
	status := n.AwaitPhase(ds.Idle)
	l.AwaitNoMarks()
	return status
}

// cli runs a command that must exit with that code, and returns its output.
func cli(t *testing.T, n *lab.Node, code int, args ...string) string {
	t.Helper()
	result := n.CLI(args...)
	require.Equal(t, code, result.ExitCode, "zedkube %v: %s%s", args, result.Stdout, result.Stderr)
	return result.Stdout
}

// cliJSON is cli with --output json.
func cliJSON[T any](t *testing.T, n *lab.Node, code int, args ...string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(cli(t, n, code, append(args, "--output", "json")...)), &value))
	return value
}

// pastOperation is an entry of `zedkube history`.
type pastOperation struct {
	Operation ds.Operation
	Outcome   string
	Requests  []ds.Request
}

func history(t *testing.T, n *lab.Node) []pastOperation {
	t.Helper()
	return cliJSON[[]pastOperation](t, n, 0, "history")
}

// awaitEvent waits for an Event of the agent's on the named object.
func awaitEvent(t *testing.T, l *lab.Lab, name, reason string) {
	t.Helper()
	l.Await(name+" has the Event "+reason, func() bool {
		events, err := l.Kube.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "source=zedkube,reason=" + reason})
		require.NoError(t, err)
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.InvolvedObject.Name == name })
	})
}

// freeAddress is on a loopback address of its own, so that nothing takes the port before the agent does.
func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.251.%d.%d:0", rand.N(250), 1+rand.N(250)))
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

// fetch calls one of the agent's ports: with GET, or with a body as a FleetLock client. The code is 0 without an answer.
func fetch(t *testing.T, url, body string) (code int, text string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	if body != "" {
		request.Method = http.MethodPost
		request.Header.Set("Fleet-Lock-Protocol", "true")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	data, _ := io.ReadAll(response.Body) // a short body fails the caller's check
	return response.StatusCode, string(data)
}

// blockStateDir puts a file in the folder's place, because file modes do not stop root.
func blockStateDir(t *testing.T, n *lab.Node) (restore func()) {
	require.NoError(t, os.Rename(n.Path("state"), n.Path("state.kept")))
	n.WriteFile("state", "")
	return func() {
		// The agent may create the folder again as soon as the file is gone, so the two are swapped at once.
		require.NoError(t, unix.Renameat2(unix.AT_FDCWD, n.Path("state.kept"), unix.AT_FDCWD, n.Path("state"), unix.RENAME_EXCHANGE))
	}
}

func readFile(t *testing.T, n *lab.Node, name string) string {
	data, err := os.ReadFile(n.Path(name))
	require.NoError(t, err)
	return string(data)
}

func reasons(blockers []ds.Blocker) (all []ds.Reason) {
	for _, b := range blockers {
		all = append(all, b.Reason)
	}
	return all
}

// changesSite leaves out the record's copy, which an idle agent keeps too.
func changesSite(c lab.Call) bool { return c.IsWrite() && !c.RecordCopy }

func writesLease(c lab.Call) bool { return changesSite(c) && strings.Contains(c.Path, "/leases") }
