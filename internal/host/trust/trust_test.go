package trust

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/host/trust/trusttest"
)

// site makes the files service/request and other/file, and goes to their folder.
func site(t *testing.T) string {
	root := t.TempDir()
	t.Chdir(root)
	for _, path := range []string{"service/request", "other/file"} {
		require.NoError(t, os.Mkdir(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte("yes"), 0o644))
	}
	return root
}

func relink(link func(from, to string) error, from string) error {
	return errors.Join(os.Remove("service/request"), link(from, "service/request"))
}

func TestWhatAStrangerOwnsOnTheWayIsRefusedUntilTheKeyNamesThem(t *testing.T) {
	for name, c := range map[string]struct{ linkTo, owned string }{
		"the file":             {"", "service/request"},
		"its folder":           {"", "service"},
		"a folder above":       {"", "."},
		"a symlink":            {"../other/file", "service/request"},
		"a symlink's target":   {"../other/file", "other/file"},
		"that target's folder": {"../other/file", "other"},
	} {
		t.Run(name, func(t *testing.T) {
			root := site(t)
			if c.linkTo != "" {
				require.NoError(t, relink(os.Symlink, c.linkTo))
			}
			trusttest.Give(t, c.owned)

			_, err := Users{"4243"}.Read("service/request", 10)
			refusal, ok := errors.AsType[*Refusal](err)
			require.True(t, ok, err)
			assert.Equal(t, filepath.Join(root, c.owned)+" belongs to the user 4242", refusal.Cause)
			assert.Contains(t, refusal.Remedy, "add 4242 to trustedUsers")

			data, err := Users{"4242"}.Read("service/request", 10)
			require.NoError(t, err)
			assert.Equal(t, "yes", string(data))
		})
	}
}

func TestWhatOthersCanWriteIsRefused(t *testing.T) {
	const shared = 0o777 | fs.ModeSticky
	for name, change := range map[string]func() error{
		"the file":       func() error { return os.Chmod("service/request", 0o666) },
		"its folder":     func() error { return os.Chmod("service", 0o777) },
		"a folder above": func() error { return os.Chmod(".", 0o777) },
		"a hard link in a shared folder": func() error {
			return errors.Join(os.Chmod("service", shared), relink(os.Link, "other/file"))
		},
		"a symlink in a shared folder": func() error {
			return errors.Join(os.Chmod("service", shared), relink(os.Symlink, "../other/file"))
		},
		"a symlink into a shared folder": func() error {
			target, err := filepath.Abs("other/file")
			return errors.Join(err, os.Chmod("other", shared), relink(os.Symlink, target))
		},
	} {
		t.Run(name, func(t *testing.T) {
			site(t)
			require.NoError(t, change())
			_, err := Users{}.Stat("service/request")
			assert.ErrorContains(t, err, "is writable by every user")
		})
	}
}

func TestOnlyTheAgentsOwnGroupMayWrite(t *testing.T) {
	site(t)
	require.NoError(t, os.Chmod("service", 0o775))
	_, err := Users{}.Stat("service/request")
	require.NoError(t, err)

	trusttest.Give(t, "service")
	_, err = Users{"4242"}.Stat("service/request")
	assert.ErrorContains(t, err, "service is writable by the group 4242")
}

func TestAFolderOfOnesOwnInASharedFolderCounts(t *testing.T) {
	site(t)
	require.NoError(t, os.Chmod(".", 0o777|fs.ModeSticky))
	_, err := Users{}.Stat("service/request")
	assert.NoError(t, err)
}

func TestAConfigMapsFolderCounts(t *testing.T) {
	root := t.TempDir()
	if err := syscall.Mount("tmpfs", root, "tmpfs", 0, "mode=777"); err != nil {
		t.Skip("cannot mount:", err)
	}
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(root, syscall.MNT_DETACH)) })
	path := filepath.Join(root, "device.json")
	require.NoError(t, errors.Join(
		os.Mkdir(filepath.Join(root, "..2026"), 0o755), os.WriteFile(filepath.Join(root, "..2026/device.json"), nil, 0o644),
		os.Symlink("..2026", filepath.Join(root, "..data")), os.Symlink("..data/device.json", path),
	))
	_, err := Users{}.Stat(path)
	require.ErrorContains(t, err, "writable by every user")

	require.NoError(t, syscall.Mount("", root, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY, ""))
	_, err = Users{}.Stat(path)
	assert.NoError(t, err)
}

func TestNothingIsNotRefused(t *testing.T) {
	site(t)
	require.NoError(t, os.Chmod("service", 0o777))
	_, err := Users{}.Read("service/none", 10)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestUsersByName(t *testing.T) {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		t.Skip(err)
	}
	uid, err := strconv.ParseUint(nobody.Uid, 10, 32)
	require.NoError(t, err)
	users := Users{"only-on-the-host", "nobody"}
	assert.NoError(t, users.CheckPeer(uint32(uid)))
	assert.Equal(t, &Refusal{
		Cause:  "it comes from the user 4242",
		Remedy: `if that user may drain this node, add 4242 to trustedUsers; the agent knows no user "only-on-the-host"`,
	}, users.CheckPeer(trusttest.Stranger))
}
