package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

// fakeAPI serves the Nodes n1 and n2, and nothing of any other resource. Its watches never send an event.
type fakeAPI struct {
	mu        sync.Mutex
	forbidden string // a resource
	bootID    string // of both Nodes
}

func (a *fakeAPI) set(forbidden, bootID string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.forbidden = forbidden
	a.bootID = bootID
}

func (a *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	forbidden, bootID := a.forbidden, a.bootID
	a.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case path.Base(r.URL.Path) == forbidden:
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Query().Has("watch"):
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	case r.URL.Path == "/api/v1/nodes":
		const node = `{"metadata": {"name": %q, "uid": "u"}, "status": {"nodeInfo": {"bootID": %q}}}`
		_, _ = fmt.Fprintf(w, `{"items": [`+node+`,`+node+`]}`, "n1", bootID, "n2", bootID)
	default:
		_, _ = io.WriteString(w, `{"items": []}`)
	}
}

func kubeconfigFor(cluster string) string {
	return fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {%s}}]}`, cluster)
}

// serve returns a kubeconfig for a server with that handler.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return kubeconfigFor(fmt.Sprintf("server: %q", server.URL))
}

func configWith(t *testing.T, kubeconfig string) config.Config {
	cfg := config.Default()
	cfg.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(cfg.Kubeconfig, []byte(kubeconfig), 0o600))
	return cfg
}

func watchN1(t *testing.T, cfg config.Config) *Watcher {
	client, err := New(cfg)
	require.NoError(t, err)
	w := client.Watch(t.Context(), "n1", func() {})
	t.Cleanup(w.Close)
	return w
}

func awaitCluster(t *testing.T, w *Watcher, wanted func(model.Cluster) bool) (c model.Cluster) {
	t.Helper()
	require.Eventually(t, func() bool {
		c = w.Cluster()
		return wanted(c)
	}, time.Minute, time.Millisecond)
	return c
}

func TestPeersAreKnownAlthoughAnotherResourceIsNot(t *testing.T) {
	for _, forbidden := range []string{"pods", "volumes", "leases"} {
		w := watchN1(t, configWith(t, serve(t, (&fakeAPI{forbidden: forbidden}).ServeHTTP)))
		assert.False(t, w.Cluster().PeersSynced, "peers are not watched while idle")
		w.WatchAll(t.Context(), true)
		c := awaitCluster(t, w, func(c model.Cluster) bool { return c.PeersSynced })
		assert.False(t, c.AllSynced)
		require.Len(t, c.Peers, 1)
		assert.Equal(t, "n2", c.Peers[0].Name)
	}
}

func TestAForbiddenReadNeverCountsAsEmpty(t *testing.T) {
	for _, forbidden := range []string{"backups", "volumeattachments", "nodeoperations"} {
		w := watchN1(t, configWith(t, serve(t, (&fakeAPI{forbidden: forbidden}).ServeHTTP)))
		w.WatchAll(t.Context(), true)
		c := awaitCluster(t, w, func(c model.Cluster) bool { return len(c.Unsynced) == 1 && c.Unsynced[0].Err != "" })
		assert.Contains(t, c.Unsynced[0].Resource, forbidden)
		assert.True(t, c.SelfSynced)
		assert.False(t, c.AllSynced)
		fresh, _ := w.Confirm(t.Context(), model.Confirm{Scope: model.ScopeAll})
		assert.False(t, fresh.AllSynced)
	}
}

func TestConfirmOfTheNodesNeedsOnlyThemAndTheLease(t *testing.T) {
	api := &fakeAPI{forbidden: "pods"}
	w := watchN1(t, configWith(t, serve(t, api.ServeHTTP)))
	awaitCluster(t, w, func(c model.Cluster) bool { return c.SelfSynced })
	c, err := w.Confirm(t.Context(), model.Confirm{Scope: model.ScopeNodes})
	require.NoError(t, err)
	assert.True(t, c.Fresh && c.SelfSynced && c.PeersSynced)
	assert.False(t, c.AllSynced)
	assert.Len(t, c.Peers, 1)

	_, err = w.Confirm(t.Context(), model.Confirm{Scope: model.ScopeGates})
	assert.ErrorContains(t, err, "pods: ")

	api.set("leases", "")
	_, err = w.Confirm(t.Context(), model.Confirm{Scope: model.ScopeNodes})
	assert.ErrorContains(t, err, "the Lease")
}

func TestConfirmShowsNeitherTheWatchesNorAnEarlierRead(t *testing.T) {
	api := &fakeAPI{bootID: "watched"}
	w := watchN1(t, configWith(t, serve(t, api.ServeHTTP)))
	w.WatchAll(t.Context(), true)
	awaitCluster(t, w, func(c model.Cluster) bool { return c.AllSynced })

	for _, scope := range []model.Scope{model.ScopeAll, model.ScopeGates, model.ScopeNodes} {
		bootID := fmt.Sprint("listed-", scope)
		api.set("", bootID)
		c, err := w.Confirm(t.Context(), model.Confirm{Scope: scope})
		require.NoError(t, err)
		assert.True(t, c.Fresh && c.AllSynced)
		assert.Equal(t, []string{bootID, bootID}, []string{c.Self.BootID, c.Peers[0].BootID})

		api.set("nodes", bootID)
		c, err = w.Confirm(t.Context(), model.Confirm{Scope: scope})
		require.Error(t, err)
		assert.Zero(t, c)
	}
	assert.Equal(t, "watched", w.Cluster().Self.BootID)
}

// answering returns a kubeconfig for a server that answers every request with that Status.
func answering(t *testing.T, code int, message string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": %q}`, code, message)
	})
}

// servingTLS returns the address of an HTTP/2 server that resets every stream.
func servingTLS(t *testing.T, clientAuth tls.ClientAuthType) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{ClientAuth: clientAuth, MaxVersion: tls.VersionTLS12}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return fmt.Sprintf("server: %q", server.URL)
}

func TestWhatCountsAsUnreachable(t *testing.T) {
	const unverified = ", insecure-skip-tls-verify: true"
	for name, c := range map[string]struct {
		kubeconfig  string
		unreachable bool
	}{
		"a reset stream":            {kubeconfigFor(servingTLS(t, tls.NoClientCert) + unverified), true},
		"a load balancer's 502":     {answering(t, 502, ""), true},
		"k3s without an API server": {answering(t, 503, "apiserver not ready"), true},
		"a timeout in the server":   {answering(t, 504, "Timeout: request did not complete within the allotted timeout"), true},
		"etcd without a leader":     {answering(t, 500, "etcdserver: no leader"), true},
		"etcd without a quorum":     {answering(t, 500, "etcdserver: request timed out"), true},
		"a write without a quorum":  {answering(t, 500, "rpc error: code = Unknown desc = context deadline exceeded"), true},
		"a cache without etcd":      {answering(t, 429, "storage is (re)initializing"), true},

		"an empty kubeconfig":        {"", false},
		"a broken kubeconfig":        {"{", false},
		"a missing certificate file": {kubeconfigFor(servingTLS(t, tls.NoClientCert) + ", certificate-authority: missing.crt"), false},
		"an impossible port":         {kubeconfigFor(`server: "https://127.0.0.1:99999"`), false},
		"an untrusted server":        {kubeconfigFor(servingTLS(t, tls.NoClientCert)), false},
		"a rejected client":          {kubeconfigFor(servingTLS(t, tls.RequireAnyClientCert) + unverified), false},
		"expired credentials":        {answering(t, 401, "Unauthorized"), false},
		"a missing permission":       {answering(t, 403, "forbidden"), false},
		"throttling":                 {answering(t, 429, "Too many requests, please try again later."), false},
		"a failed webhook":           {answering(t, 500, "Internal error occurred: failed calling webhook: connection refused"), false},
		"a full etcd":                {answering(t, 500, "etcdserver: mvcc: database space exceeded"), false},
	} {
		t.Run(name, func(t *testing.T) { assertUnreachable(t, configWith(t, c.kubeconfig), c.unreachable) })
	}

	t.Run("a missing kubeconfig", func(t *testing.T) {
		cfg := configWith(t, "")
		require.NoError(t, os.Remove(cfg.Kubeconfig))
		assertUnreachable(t, cfg, false)
	})
	t.Run("a closed port", func(t *testing.T) {
		server := httptest.NewServer(http.NotFoundHandler())
		server.Close()
		assertUnreachable(t, configWith(t, kubeconfigFor(fmt.Sprintf("server: %q", server.URL))), true)
	})
}

// assertUnreachable checks that the watches, a Confirm and a write all fail, and agree.
func assertUnreachable(t *testing.T, cfg config.Config, want bool) {
	t.Helper()
	w := watchN1(t, cfg)
	watched := awaitCluster(t, w, func(c model.Cluster) bool { return c.Unsynced[0].Err != "" })
	assert.Equal(t, want, watched.APIUnreachable, "the watch: %s", watched.Unsynced[0].Err)

	confirmed, err := w.Confirm(t.Context(), model.Confirm{Scope: model.ScopeNodes})
	require.Error(t, err)
	assert.Equal(t, want, confirmed.APIUnreachable, "Confirm: %s", err)

	written := w.Do(t.Context(), model.Step{Action: model.PatchNode{}})
	require.NotEmpty(t, written.Err)
	assert.Equal(t, want, written.Unreachable, "a write: %s", written.Err)
}

func TestASlowConfirmIsUnreachableOnlyWithoutAnAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		handler     http.HandlerFunc
		unreachable bool
	}{
		"a server that hangs": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, true},
		"dropped connections": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true},
		"a long Retry-After": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusTooManyRequests)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := watchN1(t, configWith(t, serve(t, c.handler)))
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			confirmed, err := w.Confirm(ctx, model.Confirm{Scope: model.ScopeNodes})
			require.Error(t, err)
			assert.Equal(t, c.unreachable, confirmed.APIUnreachable, err)
		})
	}
}

func TestADeadLonghornURLIsNotAnUnreachableAPI(t *testing.T) {
	dead := httptest.NewServer(http.NotFoundHandler())
	dead.Close()
	cfg := configWith(t, serve(t, (&fakeAPI{}).ServeHTTP))
	cfg.Storage.LonghornURL = dead.URL
	result := watchN1(t, cfg).Do(t.Context(), model.Step{Action: model.RemoveReplica{Volume: model.Ref{Name: "v"}, Replica: "r"}})
	assert.Contains(t, result.Err, "storage.longhornURL: ")
	assert.False(t, result.Unreachable)
}

func TestDoReadOnlyReadsAndRefusesToWrite(t *testing.T) {
	client, err := New(configWith(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method)
		assert.True(t, strings.HasSuffix(r.URL.Path, "/statefulsets/db/scale"), r.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"spec": {"replicas": 3}}`)
	})))
	require.NoError(t, err)
	db := model.Workload{Ref: model.Ref{Namespace: "apps", Name: "db"}, Kind: "StatefulSet"}
	result := client.DoReadOnly(t.Context(), model.Step{Action: model.ReadScale{Workload: db}})
	require.Empty(t, result.Err)
	assert.Equal(t, 3, result.Workload.Replicas)

	for _, write := range []model.Action{model.Scale{Workload: db, From: 3}, model.PatchNode{}, model.Run{Command: model.RunReboot}} {
		assert.Contains(t, client.DoReadOnly(t.Context(), model.Step{Action: write}).Err, "is not a read")
	}
}
