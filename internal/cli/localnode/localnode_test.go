package localnode_test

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

	"github.com/zedkube/zedkube/internal/cli/localnode"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube/kubetest"
	"github.com/zedkube/zedkube/internal/config"
)

func TestEachSourceOfTheNameOverridesThoseBeforeIt(t *testing.T) {
	t.Setenv("NODE_NAME", "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		uuid := strings.TrimPrefix(r.URL.Query().Get("labelSelector"), "node-uuid=")
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"items": [{"metadata": {"name": "node-of-%s"}}]}`, uuid)
	}))
	defer server.Close()
	cfg := config.Default()
	cfg.RunDir = t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(cfg.RunDir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	cfg.Kubeconfig = kubetest.WriteKubeconfig(t, server.URL)
	name := func() string {
		client, err := cluster.New(cfg)
		require.NoError(t, err)
		name, err := localnode.Name(t.Context(), cfg, client)
		require.NoError(t, err)
		return name
	}

	hostname, err := os.Hostname()
	require.NoError(t, err)
	assert.Equal(t, strings.ToLower(hostname), name())

	write("zedagent/EdgeNodeInfo/global.json", `{"DeviceID": "eve"}`)
	assert.Equal(t, "node-of-eve", name())

	cfg.DeviceConfig.File = write("device.json", "{")
	assert.Equal(t, "node-of-eve", name(), "a damaged device config is passed over")

	write("device.json", `{"id": {"uuid": "device"}}`)
	assert.Equal(t, "node-of-device", name())

	cfg.Node = "given"
	assert.Equal(t, "given", name())
}
