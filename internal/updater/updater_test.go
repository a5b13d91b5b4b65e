package updater

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o700))
	}
	return root
}

func TestTheVersionInFiles(t *testing.T) {
	const debian = "NAME=\"Debian GNU/Linux\"\nVERSION_ID=\"12\"\nVERSION=\"12 (bookworm)\"\n"
	for name, c := range map[string]struct {
		files     map[string]string
		want, err string
	}{
		"os-version wins":    {files: map[string]string{"etc/os-version": "2.1\n", "etc/os-release": debian}, want: "2.1"},
		"a distribution":     {files: map[string]string{"etc/os-release": debian}, want: "12"},
		"an image":           {files: map[string]string{"etc/os-release": debian + "#IMAGE_VERSION=1\nIMAGE_VERSION='2.1'\n"}, want: "2.1"},
		"only under /usr":    {files: map[string]string{"usr/lib/os-release": debian}, want: "12"},
		"saved on Windows":   {files: map[string]string{"etc/os-release": "\ufeffVERSION_ID=\"12\"\r\n"}, want: "12"},
		"a rolling release":  {files: map[string]string{"etc/os-release": "ID=arch\n"}, err: "neither IMAGE_VERSION nor VERSION_ID"},
		"a pod has no files": {err: "set actions.osVersion"},
	} {
		t.Run(name, func(t *testing.T) {
			version, err := versionInFiles(folderWith(t, c.files))
			if c.err != "" {
				assert.ErrorContains(t, err, c.err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, strings.TrimSpace(version))
		})
	}
}

func TestAbilitiesAreTheUpdatersAndTheConfiguredOnes(t *testing.T) {
	abilities := func(updater string) []model.HostCommand {
		configured := map[model.HostCommand]host.Command{model.RunStage: {Args: []string{"true"}}, model.RunReboot: {}}
		return slices.Collect(maps.Keys(Runner{Updater: updater, Commands: configured}.Abilities()))
	}
	own := []model.HostCommand{model.RunOSVersion, model.RunStage}
	builtIn := slices.Concat(own, []model.HostCommand{model.RunActivate, model.RunDeactivate, model.RunConfirm, model.RunRollback})
	assert.ElementsMatch(t, own, abilities(""))
	assert.ElementsMatch(t, builtIn, abilities("mender"))
	assert.ElementsMatch(t, append(builtIn, model.RunMarkGood), abilities("rauc"))
}
