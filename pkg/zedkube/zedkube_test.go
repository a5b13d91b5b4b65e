package zedkube_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/zedkube"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// emptyCluster has no objects, so a request waits for its Node. It counts the open watches.
func emptyCluster(t *testing.T, watches *atomic.Int32) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Get("watch") == "" {
			_, _ = io.WriteString(w, `{"items": []}`)
			return
		}
		watches.Add(1)
		defer watches.Add(-1)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func configure(t *testing.T, server string) (dir string, options zedkube.Options) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range map[string]string{
		"boot_id":    "one\n",
		"kubeconfig": fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server),
		"zedkube.yaml": `{node: n1, kubeconfig: kubeconfig, runDir: run, stateDir: state, bootIDFile: boot_id,
			eve: {overrideFile: override.json}, actions: {reboot: ["false"], shutdown: ["false"]}}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir, zedkube.Options{ConfigFile: filepath.Join(dir, "zedkube.yaml"), Log: io.Discard}
}

func start(t *testing.T, options zedkube.Options) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- zedkube.Run(ctx, options) }()
	return func() {
		cancel()
		require.NoError(t, <-ended)
	}
}

func TestARequestOutlivesTheAgentAndOnlyItWidensTheWatches(t *testing.T) {
	var watches atomic.Int32
	dir, options := configure(t, emptyCluster(t, &watches))
	runDir := filepath.Join(dir, "run")
	await := func(what string, holds func(ds.DrainStatus) bool) {
		t.Helper()
		require.Eventually(t, func() bool {
			status, err := control.Status(t.Context(), runDir)
			return err == nil && holds(status)
		}, time.Minute, 10*time.Millisecond, what)
	}
	const idleWatches = 3 // the Node, the Lease and kured's lock
	idle := func(s ds.DrainStatus) bool { return s.Phase == ds.Idle && watches.Load() == idleWatches }
	waiting := func(s ds.DrainStatus) bool {
		return watches.Load() > idleWatches && slices.ContainsFunc(s.Blockers, func(b ds.Blocker) bool { return b.Reason == ds.ReasonNodeNotFound })
	}

	stop := start(t, options)
	await("idle", idle)
	require.ErrorIs(t, zedkube.Run(t.Context(), options), host.ErrLocked)
	require.NoError(t, control.Send(t.Context(), runDir, model.Command{Request: model.Request{Operation: ds.Drain}}))
	await("waiting", waiting)
	stop()

	stop = start(t, options)
	defer stop()
	await("waiting after a restart", waiting)
	require.NoError(t, control.Send(t.Context(), runDir, model.Command{Cancel: true}))
	await("idle again", idle)
}
