package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

// failuresKept is far above any usual StartLimitBurst.
const failuresKept = 100

// emergency is a shutdown that systemd has decided on for a unit, and that a mask has stopped.
type emergency struct {
	unit    string
	setting string // such as FailureAction
	target  string
}

// relay notices emergencies. systemd only logs that it could not start the target,
// so the relay follows the failures of units, and reads their settings.
type relay struct {
	bus  *dbus.Conn
	stop context.CancelFunc

	// Times are systemd's: microseconds of CLOCK_MONOTONIC.
	startedAt uint64
	// failedAt has the latest failures of each unit, the oldest first.
	failedAt map[dbus.ObjectPath][]uint64
}

// startRelay calls act for each emergency until stop is called. ctx bounds only the start.
func startRelay(ctx context.Context, cfg config.Guard, act func(emergency)) (*relay, error) {
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, stop)()
	bus, err := connect(lifetime, cfg)
	if err != nil {
		stop()
		return nil, err
	}
	r := &relay{bus: bus, stop: stop, startedAt: monotonicNow(), failedAt: map[dbus.ObjectPath][]uint64{}}
	signals := make(chan *dbus.Signal, 64)
	bus.Signal(signals)
	fromSystemd := dbus.WithMatchSender(systemdName)
	err = errors.Join(
		bus.AddMatchSignal(fromSystemd, dbus.WithMatchMember("PropertiesChanged"), dbus.WithMatchArg(0, systemdUnit)),
		bus.AddMatchSignal(fromSystemd, dbus.WithMatchMember("JobRemoved")),
		manager(bus).Call(systemdManager+".Subscribe", 0).Err,
	)
	if err != nil {
		stop()
		return nil, fmt.Errorf("follow the failures of systemd's units: %w", err)
	}
	go func() {
		for signal := range signals {
			if e, found := r.emergencyIn(lifetime, signal); found {
				act(e)
			}
		}
	}()
	return r, nil
}

func (r *relay) connected() bool { return r.bus.Connected() }

func (r *relay) emergencyIn(ctx context.Context, signal *dbus.Signal) (e emergency, found bool) {
	name, timedOut := jobThatTimedOut(signal)
	at, failed := timeOfFailure(signal)
	earlier := r.failedAt[signal.Path]
	// A reload announces old failures again.
	newFailure := failed && at > r.startedAt && !slices.Contains(earlier, at)
	if !timedOut && !newFailure || !r.sentBySystemd(ctx, signal) {
		return e, false
	}
	if timedOut {
		e, found = r.emergencyOf(ctx, unitPath(name), "JobTimeoutAction")
		return e, found && r.heedsWatchdogs(ctx)
	}
	r.failedAt[signal.Path] = append(model.Last(earlier, failuresKept), at)
	if e, found = r.emergencyOf(ctx, signal.Path, "FailureAction"); found {
		return e, true
	}
	e, found = r.emergencyOf(ctx, signal.Path, "StartLimitAction")
	return e, found && r.hitStartLimit(ctx, signal.Path, at) && r.heedsWatchdogs(ctx)
}

// heedsWatchdogs is false after systemctl service-watchdogs off, which also suspends those two actions.
func (r *relay) heedsWatchdogs(ctx context.Context) bool {
	on, _ := readProperty[bool](ctx, manager(r.bus), systemdManager, "ServiceWatchdogs")
	return on
}

// sentBySystemd is needed because any user can address a signal to us, which the bus delivers
// whatever our match rules say.
func (r *relay) sentBySystemd(ctx context.Context, signal *dbus.Signal) bool {
	var owner string
	err := r.bus.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.GetNameOwner", 0, systemdName).Store(&owner)
	return err == nil && signal.Sender == owner
}

func jobThatTimedOut(signal *dbus.Signal) (unit string, timedOut bool) {
	var id uint32
	var job dbus.ObjectPath
	var result string
	err := dbus.Store(signal.Body, &id, &job, &unit, &result)
	return unit, err == nil && result == "timeout"
}

func timeOfFailure(signal *dbus.Signal) (at uint64, failed bool) {
	var iface string
	var changed map[string]dbus.Variant
	var invalidated []string
	if dbus.Store(signal.Body, &iface, &changed, &invalidated) != nil {
		return 0, false
	}
	at, _ = changed["StateChangeTimestampMonotonic"].Value().(uint64)
	return at, changed["ActiveState"].Value() == "failed"
}

// emergencyOf reads one of a unit's actions. The forced and immediate ones need no target, so no mask stops them.
func (r *relay) emergencyOf(ctx context.Context, path dbus.ObjectPath, setting string) (e emergency, found bool) {
	unit := r.bus.Object(systemdName, path)
	action, _ := readProperty[string](ctx, unit, systemdUnit, setting) // a unit that is gone has no action
	if action == "exit" {
		action = "poweroff" // as PID 1 does outside a container
	}
	target := action + ".target"
	if !slices.Contains(shutdownTargets(), target) {
		return e, false
	}
	name, _ := readProperty[string](ctx, unit, systemdUnit, "Id")
	return emergency{unit: name, setting: setting, target: target}, true
}

// hitStartLimit reports whether systemd has given up on a service. When the limit stops an automatic
// restart, the service keeps the result of its last run. So the failures within the limit's interval are counted.
func (r *relay) hitStartLimit(ctx context.Context, path dbus.ObjectPath, now uint64) bool {
	unit := r.bus.Object(systemdName, path)
	result, resultErr := readProperty[string](ctx, unit, systemdService, "Result")
	burst, burstErr := readProperty[uint32](ctx, unit, systemdUnit, "StartLimitBurst")
	interval, intervalErr := readProperty[uint64](ctx, unit, systemdUnit, "StartLimitIntervalUSec")
	state, stateErr := readProperty[string](ctx, unit, systemdUnit, "ActiveState")
	if errors.Join(resultErr, burstErr, intervalErr, stateErr) != nil {
		return false
	}
	var failures uint32
	for _, at := range r.failedAt[path] {
		if now-at < interval {
			failures++
		}
	}
	// The start that is refused is one more failure than the runs.
	return result == "start-limit-hit" || state == "failed" && burst > 0 && failures > burst
}

func monotonicNow() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail for this clock
	return uint64(now.Nano() / 1000)
}
