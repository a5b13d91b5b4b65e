package guard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/godbus/dbus/v5"
)

// A masked target makes logind refuse before it announces the shutdown. Any later
// refusal comes after a kubelet with a delay lock has stopped its pods.
//
// Our masks are empty files. That tells them from those of systemctl mask, which
// are links to /dev/null, and which we leave alone.

var errUnmaskable = errors.New("cannot be masked in guard.unitDir")

func shutdownTargets() []string {
	return []string{"reboot.target", "poweroff.target", "halt.target", "kexec.target", "soft-reboot.target"}
}

func maskPaths(unitDir string) (paths []string) {
	for _, target := range shutdownTargets() {
		paths = append(paths, filepath.Join(unitDir, target))
	}
	return paths
}

// addMasks returns nil once systemd shows every target as masked.
func addMasks(ctx context.Context, bus *dbus.Conn, unitDir string) error {
	if err := os.MkdirAll(unitDir, 0o755); err != nil {
		return err
	}
	for _, path := range maskPaths(unitDir) {
		mask, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		_ = mask.Close()
	}
	// systemd needs a reload only for a target that it has in memory.
	if checkMasked(ctx, bus) == nil {
		return nil
	}
	if err := reload(ctx, bus); err != nil {
		return err
	}
	return checkMasked(ctx, bus)
}

func checkMasked(ctx context.Context, bus *dbus.Conn) error {
	for _, target := range shutdownTargets() {
		state, err := readProperty[string](ctx, bus.Object(systemdName, unitPath(target)), systemdUnit, "LoadState")
		if err != nil {
			return fmt.Errorf("ask systemd about %s: %w", target, err)
		}
		if state != "masked" {
			return fmt.Errorf("%[1]s %[2]w: move the file that systemctl cat %[1]s shows, and restart the agent", target, errUnmaskable)
		}
	}
	return nil
}

// masksExist is false once the keeper, or anyone else, has removed one.
func masksExist(unitDir string) bool {
	for _, path := range maskPaths(unitDir) {
		if _, err := os.Lstat(path); err != nil {
			return false
		}
	}
	return true
}

// removeMasks says whether there were any of ours.
func removeMasks(unitDir string) (found bool, err error) {
	for _, path := range maskPaths(unitDir) {
		info, statErr := os.Lstat(path)
		if statErr == nil && info.Mode().IsRegular() && info.Size() == 0 {
			found = true
			err = errors.Join(err, removeIfThere(path))
		}
	}
	return found, err
}

// removeIfThere does not mind that a keeper has been quicker.
func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
