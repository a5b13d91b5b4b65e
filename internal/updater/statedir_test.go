package updater

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

// mountTable is a mountinfo file. Each entry is a device's number, a mount point and a file system's type.
func mountTable(entries ...string) (table string) {
	for i, entry := range entries {
		fields := strings.Fields(entry)
		table += fmt.Sprintf("%d 1 %s / %s rw - %s source rw\n", i+2, fields[0], fields[1], fields[2])
	}
	return table
}

func TestNothingIsStagedThatWouldLoseTheRecord(t *testing.T) {
	const root, app, data = "8:2 / ext4", "8:4 /opt ext4", "8:6 /data ext4"
	const mounted = `{"rootfs.0":{"state":"booted","device":"/dev/sda2","mountpoint":"/"}},{"app.0":{"state":"active","mountpoint":"/opt"}},
		{"data.0":{"state":"inactive","mountpoint":"/data"}}`
	const encrypted = `{"rootfs.0":{"state":"booted","device":"/dev/sda2","mountpoint":null}}`
	const beside = `{"kernel.0":{"state":"booted","device":"/dev/sda4","mountpoint":"/opt"}}`
	for name, c := range map[string]struct {
		slots   string
		own     []string // the agent's mounts; DIR is a folder above stateDir
		refused bool
	}{
		"in the root slot":              {mounted, []string{root, app, data}, true},
		"in a slot that belongs to it":  {mounted, []string{root, "8:4 DIR ext4"}, true},
		"on a data partition":           {mounted, []string{root, "8:6 DIR ext4"}, false},
		"mounted over the slot":         {mounted, []string{root, "8:2 DIR ext4", "8:6 DIR ext4"}, false},
		"a pod's volume from the slot":  {mounted, []string{"0:50 / overlay", "8:2 DIR ext4"}, true},
		"a pod's volume from elsewhere": {mounted, []string{"0:50 / overlay", "8:6 DIR ext4"}, false},
		"in a slot under dm-crypt":      {encrypted, []string{root}, true},
		"on a root that is no slot":     {beside, []string{root, app}, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := filepath.EvalSymlinks(t.TempDir())
			require.NoError(t, err)
			runner := withFakeRAUC(t, map[string]string{
				"status": `{"slots":[` + c.slots + `]}`, "info": `{"version":"2"}`,
				"proc/1/mountinfo": mountTable(root, app, data), "proc/self/mountinfo": strings.ReplaceAll(mountTable(c.own...), "DIR", dir),
			})
			require.NoError(t, os.Symlink(dir, filepath.Join(runner.Root, "link")))
			runner.StateDir = filepath.Join(runner.Root, "link", "not", "made")

			result := runner.Run(t.Context(), "n1", model.Run{Command: model.RunStage, OSVersion: "2", ImagePath: "/os.raucb"})
			calls, err := os.ReadFile(filepath.Join(runner.Root, "calls"))
			require.NoError(t, err)
			assert.Equal(t, c.refused, strings.Contains(result.Err, StateDirCure), result.Err)
			assert.Equal(t, !c.refused, strings.Contains(string(calls), "install"))
		})
	}
}

func TestMenderReplacesTheRootFileSystem(t *testing.T) {
	withRoot := func(entry string) Runner {
		root := folderWith(t, map[string]string{"proc/1/mountinfo": mountTable(entry), "proc/self/mountinfo": mountTable(entry)})
		return Runner{Updater: "mender", StateDir: root, Root: root}
	}
	onRoot := withRoot("8:2 / ext4")
	assert.ErrorIs(t, onRoot.CheckStateDir(t.Context(), ""), ErrStateDirInSlot)
	assert.NoError(t, withRoot("0:30 / overlay").CheckStateDir(t.Context(), ""))
	assert.ErrorContains(t, Runner{Updater: "mender", StateDir: "/", Root: t.TempDir()}.CheckStateDir(t.Context(), ""), "cannot tell")

	assert.ErrorIs(t, onRoot.CheckStateDir(t.Context(), writeArtifact(t, "2.0", "rootfs-image")), ErrStateDirInSlot)
	assert.NoError(t, onRoot.CheckStateDir(t.Context(), writeArtifact(t, "2.0", "slots")))
}
