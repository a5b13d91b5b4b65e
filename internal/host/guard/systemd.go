package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	sdbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/zedkube/zedkube/internal/config"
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

// timeout bounds a whole job. A reload can take minutes on a busy host, and
// systemd finishes it whether or not we wait, so giving up early gains nothing.
const timeout = 10 * time.Minute

const propertiesInterface = "org.freedesktop.DBus.Properties"

// onBus connects for one job, so that a restart of the bus needs no handling.
func onBus(ctx context.Context, cfg config.Guard, job func(context.Context, *dbus.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	bus, err := connect(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() { _ = bus.Close() }()
	return job(ctx, bus)
}

// connect returns a connection that closes when ctx ends.
func connect(ctx context.Context, cfg config.Guard) (bus *dbus.Conn, err error) {
	// The default handler reorders signals when they pile up.
	options := []dbus.ConnOption{dbus.WithContext(ctx), dbus.WithSignalHandler(dbus.NewSequentialSignalHandler())}
	if cfg.BusAddress == "" {
		bus, err = dbus.ConnectSystemBus(options...)
	} else {
		bus, err = dbus.Connect(cfg.BusAddress, options...)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to D-Bus: %w", errors.Join(ctx.Err(), err))
	}
	return bus, nil
}

func readProperty[T any](ctx context.Context, object dbus.BusObject, iface, name string) (value T, err error) {
	err = object.CallWithContext(ctx, propertiesInterface+".Get", 0, iface, name).Store(&value)
	return value, err
}

// absent says that the host has no such service, or has masked it.
func absent(err error) bool {
	return isRefusal(err, "org.freedesktop.DBus.Error.ServiceUnknown", "org.freedesktop.DBus.Error.NameHasNoOwner",
		"org.freedesktop.systemd1.NoSuchUnit", "org.freedesktop.systemd1.UnitMasked")
}

func isRefusal(err error, names ...string) bool {
	refusal, ok := errors.AsType[dbus.Error](err)
	return ok && slices.Contains(names, refusal.Name)
}
