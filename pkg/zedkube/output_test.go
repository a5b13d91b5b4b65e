package zedkube_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// All that leaves the host is made from the status and the record.
func TestAFailedCommandsOutputIsOnlyInTheLog(t *testing.T) {
	dir, options := configure(t, emptyCluster(t, new(atomic.Int32)))
	text, err := os.ReadFile(options.ConfigFile)
	require.NoError(t, err)
	edited := strings.Replace(string(text), "actions: {", `sentinelCommand: [sh, -c, "echo SECRET-1; exit 3"],
		actions: {osVersion: [sh, -c, "echo SECRET-2 >&2; exit 4"], `, 1)
	require.NoError(t, os.WriteFile(options.ConfigFile, []byte(edited), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer func() { _ = log.Close() }()
	options.Log = log
	defer start(t, options)()

	runDir := filepath.Join(dir, "run")
	awaitStatus(t, runDir, "the agent runs", func(ds.DrainStatus) bool { return true })
	require.NoError(t, control.Send(t.Context(), runDir, model.Request{Kind: model.KindUpdate, Params: model.Params{Version: "2"}}))
	var shown []byte
	awaitStatus(t, runDir, "both say where to look", func(s ds.DrainStatus) bool {
		shown, _ = json.Marshal(s)
		return strings.Contains(string(shown), "sh: exit status 3") && strings.Contains(string(shown), "sh: exit status 4")
	})
	assert.NotContains(t, string(shown), "SECRET")
	assert.Contains(t, string(shown), "exit status 4; its output is in the agent's log on n1")
	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	assert.Contains(t, string(logged), "SECRET-1")
	assert.Contains(t, string(logged), "SECRET-2")
}
