package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/tests/lab"
)

// No agent runs, so the test is the only writer. It has a node's own role, under the admission policy.
func TestTheCopyOfARecordIsWrittenOnlyAtItsVersion(t *testing.T) {
	l := start(t, lab.Site{Agents: []string{}, NoSystemPods: true})
	l.StartTokenController()
	cfg := config.Default()
	cfg.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	afar(t, l, 0, "kubeconfig", cfg.Kubeconfig, "--node", "n1", "--server", l.REST.Host)
	client, err := cluster.New(cfg)
	require.NoError(t, err)
	w := client.Watch(t.Context(), "n1", func() {})
	defer w.Close()

	next := func(after string) (seen model.RecordCopy) {
		l.Await("the copy changes", func() bool {
			seen = w.Cluster().Copy
			return seen.Synced && seen.ResourceVersion != after
		})
		return seen
	}
	write := func(version, bootID, nodeUID string) model.Result {
		return w.Do(t.Context(), model.Step{Version: version, Action: model.CopyRecord{Record: model.Record{BootID: bootID}, NodeUID: nodeUID}})
	}

	require.Zero(t, write("", "first", "an-earlier-node"))
	first := next("")
	assert.Nil(t, first.Record)
	uid := w.Cluster().Self.UID
	assert.True(t, write("", "lost", uid).Conflict)

	require.Zero(t, write(first.ResourceVersion, "second", uid))
	second := next(first.ResourceVersion)
	assert.Equal(t, &model.Record{BootID: "second"}, second.Record)
	assert.True(t, write(first.ResourceVersion, "lost", uid).Conflict)

	asAdmin(t, l.Node("n1"), "delete", "leases", "--all-namespaces", "--selector", "app.kubernetes.io/component=zedkube-record")
	assert.Empty(t, next(second.ResourceVersion).ResourceVersion)
	assert.True(t, write(second.ResourceVersion, "lost", uid).Conflict)
}
