package guard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"github.com/godbus/dbus/v5"
	"github.com/google/renameio/v2"
)

const (
	systemdName    = "org.freedesktop.systemd1"
	systemdPath    = "/org/freedesktop/systemd1"
	systemdManager = systemdName + ".Manager"

	// From this version on, logind holds root to a block inhibitor too.
	strictSystemd = 257

	namePrefix = "zedkube-guard-"
	dropIn     = "# " + refusalText + "\n[Unit]\nRefuseManualStart=yes\n"
)

func dropInDirs(unitDir string) (dirs []string) {
	for _, target := range []string{"reboot", "poweroff", "halt", "kexec", "soft-reboot"} {
		dirs = append(dirs, filepath.Join(unitDir, target+".target.d"))
	}
	return dirs
}

// rootObeysInhibitors is false when the version cannot be read.
func rootObeysInhibitors(ctx context.Context, bus *dbus.Conn) bool {
	var version string // such as "252.22-1~deb12u1", "v257.3" or "systemd 219"
	err := bus.Object(systemdName, systemdPath).
		CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, systemdManager, "Version").Store(&version)
	numbers := strings.FieldsFunc(version, func(r rune) bool { return !unicode.IsDigit(r) })
	if err != nil || len(numbers) == 0 {
		return false
	}
	major, _ := strconv.Atoi(numbers[0])
	return major >= strictSystemd
}

// addDropIns writes nothing until a keeper is known to run. After an error
// that keeper removes whatever was written.
func addDropIns(ctx context.Context, bus *dbus.Conn, unitDir string) (*keeper, error) {
	// The name is new each time, so that a keeper that is still cleaning up
	// cannot remove its successor's files.
	name := namePrefix + strings.ToLower(rand.Text()[:8])
	var files []string
	for _, dir := range dropInDirs(unitDir) {
		files = append(files, filepath.Join(dir, name+".conf"))
	}
	k, err := startKeeper(ctx, bus, name+".service", files)
	if err != nil {
		return nil, err
	}
	if err := install(ctx, bus, k); err != nil {
		_, removeErr := removeDropIns(unitDir)
		k.dismiss()
		return nil, errors.Join(err, removeErr, reload(ctx, bus))
	}
	return k, nil
}

// install writes the drop-ins that k removes, and has systemd read them.
func install(ctx context.Context, bus *dbus.Conn, k *keeper) error {
	for _, file := range k.files {
		dir := filepath.Dir(file)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := renameio.WriteFile(file, []byte(dropIn), 0o644, renameio.WithTempDir(dir)); err != nil {
			return err
		}
	}
	if err := reload(ctx, bus); err != nil {
		return err
	}
	// A keeper that ended before the files were there has not removed them.
	return k.ping(ctx)
}

// removeDropIns says whether there were any. It leaves other files alone.
func removeDropIns(unitDir string) (found bool, err error) {
	for _, dir := range dropInDirs(unitDir) {
		entries, readErr := os.ReadDir(dir)
		if !errors.Is(readErr, fs.ErrNotExist) && !errors.Is(readErr, syscall.ENOTDIR) {
			err = errors.Join(err, readErr)
		}
		for _, entry := range entries {
			// With a dot in front, it is the temporary file of a write that crashed.
			if !strings.HasPrefix(strings.TrimPrefix(entry.Name(), "."), namePrefix) {
				continue
			}
			found = true
			removeErr := os.Remove(filepath.Join(dir, entry.Name()))
			if !errors.Is(removeErr, fs.ErrNotExist) {
				err = errors.Join(err, removeErr)
			}
		}
	}
	return found, err
}

// reload returns once systemd has read its units again.
func reload(ctx context.Context, bus *dbus.Conn) error {
	err := bus.Object(systemdName, systemdPath).CallWithContext(ctx, systemdManager+".Reload", 0).Err
	if err != nil && !absent(err) {
		return fmt.Errorf("reload systemd: %w", err)
	}
	return nil
}
