package kubevirt

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/kube/kubetest"
	"github.com/zedkube/zedkube/internal/model"
)

// objects holds one object's YAML by resource. It is text, and not KubeVirt's
// types, so that it can have the shape of any version.
type objects map[string]string

func connect(t *testing.T, handler http.HandlerFunc) *KubeVirt {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	kubeconfig := kubetest.WriteKubeconfig(t, server.URL)
	k, err := New(kube.NewConnection(kubeconfig))
	require.NoError(t, err)
	return k
}

func toJSON(t *testing.T, text string) string {
	data, err := yaml.ToJSON([]byte("---\n" + text))
	assert.NoError(t, err, text)
	return string(data)
}

// read returns what the node n1 makes of the objects.
func read(t *testing.T, o objects, pods []kube.Pod, nodes []kube.Node, targets ...kube.UnscheduledTarget) model.KubeVirt {
	k := connect(t, func(w http.ResponseWriter, r *http.Request) {
		var items []json.RawMessage
		if text, found := o[path.Base(r.URL.Path)]; found {
			items = append(items, json.RawMessage(toJSON(t, text)))
		}
		assert.NoError(t, json.NewEncoder(w).Encode(map[string][]json.RawMessage{"items": items}))
	})
	snapshot := cache.List(t.Context(), k.Settings, k.VMIs, k.VMs, k.Migrations)
	for resource := range snapshot {
		require.NoError(t, snapshot.State(resource).Err)
	}
	return k.State(snapshot, "n1", pods, nodes, targets)
}

type write struct{ request, body string }

// send returns the one request that a step makes of a server that answers with that status.
func send(t *testing.T, status int, reason string, step func(*KubeVirt) error) (write, error) {
	writes := make(chan write, 1)
	err := step(connect(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		writes <- write{r.Method + " " + r.URL.RequestURI(), string(body)}
		if w.WriteHeader(status); status >= http.StatusBadRequest {
			_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "reason": %q}`, status, reason)
		} else {
			_, _ = io.WriteString(w, "{}")
		}
	}))
	require.Len(t, writes, 1)
	return <-writes, err
}
