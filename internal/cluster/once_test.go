package cluster

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/cluster/kube/kubetest"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// readFrom reads n1's cluster from a server that has those lists, and otherwise
// answers with the status for that path: 200 is an empty list.
func readFrom(t *testing.T, lists map[string]json.RawMessage, status func(path string) int) model.Cluster {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		body, has := lists[r.URL.Path]
		if !has {
			w.WriteHeader(status(r.URL.Path))
			body = []byte(`{"items": []}`)
		}
		_, _ = w.Write(body)
	}))
	defer server.Close()
	cfg := config.Default()
	cfg.Kubeconfig = kubetest.WriteKubeconfig(t, server.URL)
	client, err := New(cfg)
	require.NoError(t, err)
	return client.ReadOnce(t.Context(), "n1")[0]
}

func TestReleasedMarksOpenWhole(t *testing.T) {
	data, err := os.ReadFile("testdata/marks-v1.json")
	require.NoError(t, err)
	var lists map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &lists))
	c := readFrom(t, lists, func(string) int { return http.StatusOK })

	require.True(t, c.AllSynced, "%v", c.Unsynced)
	assert.Equal(t, map[string]string{model.CordonAnnotation: "boot-1", model.StatusAnnotation: "reboot: Complete"}, c.Self.Annotations)
	assert.Equal(t, model.Turn{Node: "n1", State: model.TurnHolding, ID: "9k2x", BootID: "boot-1", Operation: ds.Shutdown, Why: "shutdown, asked by cli",
		Since: time.Date(2026, 12, 20, 10, 1, 0, 0, time.UTC), Shutdown: true, Rollouts: []string{"gpu/driver"}, Halted: []string{"gpu/driver@5d"}}, c.Lease.Turns["n1"])
	assert.Equal(t, &model.StopMark{Node: "n1", RunStrategy: "Manual", Elsewhere: true}, c.KubeVirt.VMs[0].Mark)
	assert.Equal(t, "n1", c.KubeVirt.Migrations[0].DrainedNode)
	assert.Equal(t, &model.CopyMark{Node: "n1", NumberOfReplicas: 1, OfflineRebuilding: "ignored", Originals: []string{"archive-r-1"}}, c.Longhorn.Volumes[0].Mark)
}

func TestOnlyAWhollyAbsentSystemReadsAsEmpty(t *testing.T) {
	for name, c := range map[string]struct {
		paths    string
		status   int
		unsynced string
	}{
		"no Longhorn":        {"longhorn.io", http.StatusNotFound, ""},
		"no KubeVirt":        {"kubevirt.io", http.StatusNotFound, ""},
		"no replicas":        {"/replicas", http.StatusNotFound, "replicas.longhorn.io"},
		"no instances":       {"/virtualmachineinstances", http.StatusNotFound, "virtualmachineinstances"},
		"forbidden volumes":  {"/volumes", http.StatusForbidden, "volumes.longhorn.io"},
		"pods are not found": {"/pods", http.StatusNotFound, "pods"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := readFrom(t, nil, func(path string) int {
				if strings.Contains(path, c.paths) {
					return c.status
				}
				return http.StatusOK
			})
			require.Equal(t, c.unsynced == "", cluster.AllSynced, "%v", cluster.Unsynced)
			if c.unsynced != "" {
				assert.Equal(t, c.unsynced, cluster.Unsynced[0].Resource)
				assert.NotEmpty(t, cluster.Unsynced[0].Err)
			}
		})
	}
}
