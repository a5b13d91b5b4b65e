package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/zedkube/zedkube/internal/config"
)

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
