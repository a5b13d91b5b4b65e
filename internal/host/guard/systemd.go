package guard

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	sdbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const (
	systemdName    = "org.freedesktop.systemd1"
	systemdPath    = "/org/freedesktop/systemd1"
	systemdManager = systemdName + ".Manager"
	systemdUnit    = systemdName + ".Unit"
	systemdService = systemdName + ".Service"

	// From this version on, logind holds root to a block inhibitor too.
	strictSystemd = 257
)

func manager(bus *dbus.Conn) dbus.BusObject { return bus.Object(systemdName, systemdPath) }

// unitPath is the object of a unit. systemd loads the unit when the object is used.
func unitPath(name string) dbus.ObjectPath {
	return dbus.ObjectPath(systemdPath + "/unit/" + sdbus.PathBusEscape(name))
}

// rootObeysInhibitors is false for a version without a number.
func rootObeysInhibitors(ctx context.Context, bus *dbus.Conn) (bool, error) {
	// Such as "252.22-1~deb12u1", "v257.3" or "systemd 219".
	version, err := readProperty[string](ctx, manager(bus), systemdManager, "Version")
	numbers := strings.FieldsFunc(version, func(r rune) bool { return !unicode.IsDigit(r) })
	if err != nil || len(numbers) == 0 {
		return false, err
	}
	major, _ := strconv.Atoi(numbers[0])
	return major >= strictSystemd, nil
}

// reload returns once systemd has read its units again.
func reload(ctx context.Context, bus *dbus.Conn) error {
	err := manager(bus).CallWithContext(ctx, systemdManager+".Reload", 0).Err
	if err != nil && !absent(err) {
		return fmt.Errorf("reload systemd: %w", err)
	}
	return nil
}

// reloadIfStale reloads if systemd still goes by a file that has been removed. systemd
// answers no question while it reloads, so a reload that is under way is not repeated.
func reloadIfStale(ctx context.Context, bus *dbus.Conn) error {
	for _, target := range shutdownTargets() {
		stale, err := readProperty[bool](ctx, bus.Object(systemdName, unitPath(target)), systemdUnit, "NeedDaemonReload")
		if stale || err != nil {
			return reload(ctx, bus)
		}
	}
	return nil
}

// startTarget queues a shutdown target as systemd's own emergency actions do.
func startTarget(ctx context.Context, bus *dbus.Conn, target string) error {
	return manager(bus).CallWithContext(ctx, systemdManager+".StartUnit", 0, target, "replace-irreversibly").Err
}
