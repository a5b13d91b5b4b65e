package guard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/godbus/dbus/v5"
)

// The first release refuses with RefuseManualStart drop-ins, TARGET.d/zedkube-guard-*.conf.
// An agent that replaces it without a boot may find them, or their empty folders.
const dropInPrefix = "zedkube-guard-"

// clearDropIns leaves none in force.
func clearDropIns(ctx context.Context, bus *dbus.Conn, unitDir string) error {
	found, err := removeDropIns(unitDir)
	if err != nil || !found {
		return err
	}
	return reloadIfStale(ctx, bus)
}

// removeDropIns says whether there were any. It leaves other files alone.
func removeDropIns(unitDir string) (found bool, err error) {
	for _, target := range shutdownTargets() {
		dir := filepath.Join(unitDir, target+".d")
		entries, readErr := os.ReadDir(dir)
		if errors.Is(readErr, fs.ErrNotExist) || errors.Is(readErr, syscall.ENOTDIR) {
			continue
		}
		err = errors.Join(err, readErr)
		for _, entry := range entries {
			// With a dot in front, it is the temporary file of a write that crashed.
			if strings.HasPrefix(strings.TrimPrefix(entry.Name(), "."), dropInPrefix) {
				found = true
				err = errors.Join(err, removeIfThere(filepath.Join(dir, entry.Name())))
			}
		}
		_ = syscall.Rmdir(dir) // fails if it holds somebody else's file
	}
	return found, err
}
