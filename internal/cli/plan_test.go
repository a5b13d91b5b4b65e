package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/cluster/kube/kubetest"
	"github.com/zedkube/zedkube/internal/model"
)

// planWithSoleCopy previews a reboot of n1, which has the only copy of a volume that may
// go offline. The volume's user is a StatefulSet with that many replicas.
func planWithSoleCopy(t *testing.T, replicas int) (output string, err error) {
	const ready = `"conditions": [{"type": "Ready", "status": "True"}]`
	answers := map[string]string{
		"/api/v1/nodes": `{"items": [
			{"metadata": {"name": "n1", "uid": "1"}, "status": {` + ready + `, "nodeInfo": {"bootID": "b1"}}},
			{"metadata": {"name": "n2", "uid": "2"}, "status": {` + ready + `, "nodeInfo": {"bootID": "b2"}}}]}`,
		"/apis/longhorn.io/v1beta2/volumes": `{"items": [{
			"metadata": {"name": "data", "annotations": {"zedkube.io/last-copy": "allow"}},
			"spec": {"numberOfReplicas": 1, "nodeID": "n1"},
			"status": {"state": "attached", "kubernetesStatus": {"namespace": "apps", "pvcName": "data",
				"workloadsStatus": [{"workloadName": "db", "workloadType": "StatefulSet"}]}}}]}`,
		"/apis/longhorn.io/v1beta2/replicas": `{"items": [{"metadata": {"name": "r"},
			"spec": {"volumeName": "data", "nodeID": "n1", "active": true, "healthyAt": "2026-01-01T00:00:00Z"}}]}`,
		"/apis/apps/v1/namespaces/apps/statefulsets/db/scale": fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method)
		w.Header().Set("Content-Type", "application/json")
		answer, found := answers[r.URL.Path]
		if !found {
			answer = `{"items": []}`
		}
		_, _ = fmt.Fprint(w, answer)
	}))
	defer server.Close()

	dir := t.TempDir()
	for name, content := range map[string]string{
		"zedkube.yaml": "{node: n1, kubeconfig: kubeconfig, runDir: run, stateDir: state, bootIDFile: boot_id, actions: {reboot: [echo], shutdown: [echo]}}",
		"kubeconfig":   kubetest.Kubeconfig(server.URL),
		"boot_id":      "b1",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	var out strings.Builder
	app := App{Out: &out, ConfigFile: filepath.Join(dir, "zedkube.yaml")}
	err = app.Plan(t.Context(), PlanOptions{Kind: model.KindReboot})
	return out.String(), err
}

func TestPlanReadsTheScaleOfAWorkloadThatMustStop(t *testing.T) {
	out, err := planWithSoleCopy(t, 1)
	require.NoError(t, err, out)
	assert.Contains(t, out, "Would go offline")

	out, err = planWithSoleCopy(t, 3)
	require.ErrorIs(t, err, ErrBlocked, out)
	assert.Contains(t, out, "3 pods")
}
