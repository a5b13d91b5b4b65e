// Package guard makes systemd refuse a local reboot of an undrained node.
//
// It holds a logind inhibitor, which ends with the process. Where root ignores
// inhibitors it adds drop-ins, which do not; see keeper.go for what removes them.
package guard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/config"
)

// timeout bounds each call. A reload takes several seconds on a small box.
const timeout = 30 * time.Second

// Guard is safe for concurrent use. Unless it is enabled, it does nothing.
type Guard struct {
	cfg config.Guard
	log logrus.FieldLogger

	mu        sync.Mutex // guards all below
	armed     bool       // completely
	mayRefuse bool       // logind or systemd may still refuse a reboot because of us
	inhibitor *os.File
	keeper    *keeper // set while drop-ins of ours may be in force
}

// New returns a guard that is not yet armed.
func New(cfg config.Guard, log logrus.FieldLogger) *Guard {
	return &Guard{cfg: cfg, log: log}
}

// Arm makes reboots fail. After an error, whatever part worked stays in force,
// and Arm may be called again. Calling it while armed costs one stat, and puts
// back drop-ins that have been removed.
func (g *Guard) Arm(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	dropInsRemoved := g.keeper != nil && !g.keeper.inForce()
	if !bool(g.cfg.Enabled) || (g.armed && !dropInsRemoved) {
		return nil
	}
	g.armed = false
	if err := onBus(ctx, g.cfg, g.armLocked); err != nil {
		return fmt.Errorf("arm the reboot guard: %w", err)
	}
	g.armed = true
	g.log.WithField("dropIns", g.keeper != nil).Info("local reboots are refused")
	return nil
}

func (g *Guard) armLocked(ctx context.Context, bus *dbus.Conn) (err error) {
	g.mayRefuse = true
	if g.inhibitor == nil {
		g.inhibitor, err = inhibit(ctx, bus)
	}
	if g.keeper != nil && g.keeper.inForce() {
		return err
	}
	if err == nil && rootObeysInhibitors(ctx, bus) {
		return nil
	}
	g.dismissKeeperLocked()
	var dropInErr error
	g.keeper, dropInErr = addDropIns(ctx, bus, g.cfg.UnitDir)
	return errors.Join(err, dropInErr)
}

// Lift returns nil once a reboot would be let through. Even when it fails it
// gives up the inhibitor, and leaves the drop-ins to their keeper.
func (g *Guard) Lift(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.cfg.Enabled {
		return nil
	}
	g.armed = false
	defer g.dismissKeeperLocked()
	if g.inhibitor != nil {
		_ = g.inhibitor.Close()
		g.inhibitor = nil
	}
	found, err := removeDropIns(g.cfg.UnitDir)
	g.mayRefuse = g.mayRefuse || found
	if !g.mayRefuse {
		return nil // a guard that never reached the bus must not hold up a reboot
	}
	err = errors.Join(err, onBus(ctx, g.cfg, func(ctx context.Context, bus *dbus.Conn) error {
		return errors.Join(reload(ctx, bus), awaitRelease(ctx, bus))
	}))
	if err != nil {
		return fmt.Errorf("lift the reboot guard: %w", err)
	}
	g.mayRefuse = false
	g.log.Info("local reboots are let through")
	return nil
}

func (g *Guard) dismissKeeperLocked() {
	if g.keeper != nil {
		g.keeper.dismiss()
		g.keeper = nil
	}
}

// Remove takes away the drop-ins of any agent, dead or alive. If there are none
// and the guard is not enabled, it does not touch D-Bus.
func Remove(ctx context.Context, cfg config.Guard) error {
	found, err := removeDropIns(cfg.UnitDir)
	// An agent may have died between removing its files and reloading.
	if found || bool(cfg.Enabled) {
		err = errors.Join(err, onBus(ctx, cfg, reload))
	}
	if err != nil {
		return fmt.Errorf("lift the reboot guard: %w", err)
	}
	return nil
}

// onBus connects for one job, so that a restart of the bus needs no handling.
func onBus(ctx context.Context, cfg config.Guard, job func(context.Context, *dbus.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var bus *dbus.Conn
	var err error
	if cfg.BusAddress == "" {
		bus, err = dbus.ConnectSystemBus(dbus.WithContext(ctx))
	} else {
		bus, err = dbus.Connect(cfg.BusAddress, dbus.WithContext(ctx))
	}
	if err != nil {
		return fmt.Errorf("connect to D-Bus: %w", errors.Join(ctx.Err(), err))
	}
	defer func() { _ = bus.Close() }()
	return job(ctx, bus)
}
