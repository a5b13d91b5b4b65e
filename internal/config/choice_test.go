package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/report/notify"
)

func TestTheLastGoodActionsStandInForAFileThatTheHostRefuses(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "zedkube.yaml")
	choose := func(keys string) config.Choice {
		require.NoError(t, os.WriteFile(path, []byte("runDir: .\nstateDir: .\n"+keys), 0o600))
		return config.Choose(path, notify.Check)
	}
	first := choose("bootIDFile: gone\nactions: {shutdown: [first]}\n")
	require.ErrorContains(t, first.Mistake, "bootIDFile")
	assert.Equal(t, []string{"first"}, first.Config.Actions.Shutdown, "there is no other yet")

	good := choose("actions: {shutdown: [good]}\n")
	require.NoError(t, good.Mistake)
	require.NoError(t, os.WriteFile(config.LastGoodPath(dir), good.File.LastGood(good.Config), 0o600))
	for _, mistake := range []string{"windos: []", "bootIDFile: gone", "kubeconfig: gone", "notify: {urlFile: gone}"} {
		chosen := choose(mistake + "\nactions: {shutdown: [new]}\n")
		assert.Error(t, chosen.Mistake, mistake)
		assert.Equal(t, []string{"good"}, chosen.Config.Actions.Shutdown, mistake)
	}
	assert.Equal(t, []string{"new"}, choose("actions: {shutdown: [new]}\n").Config.Actions.Shutdown)
}
