package guard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	logindName    = "org.freedesktop.login1"
	logindPath    = "/org/freedesktop/login1"
	logindManager = logindName + ".Manager"

	inhibitorOwner = "zedkube"
	refusalText    = "This node is not drained. Run 'zedkube reboot' or 'zedkube shutdown' instead."
)

// inhibitor is a row of logind's ListInhibitors.
type inhibitor struct {
	What, Who, Why, Mode string
	UID, PID             uint32
}

// isOurs goes by more than the name, which any user can give a lock.
func (i inhibitor) isOurs() bool {
	return i.Who == inhibitorOwner && i.What == "shutdown" && i.Mode == "block" && int(i.UID) == os.Geteuid()
}

// inhibit takes a lock that lasts until the file is closed.
func inhibit(ctx context.Context, bus *dbus.Conn) (*os.File, error) {
	var fd dbus.UnixFD
	err := bus.Object(logindName, logindPath).
		CallWithContext(ctx, logindManager+".Inhibit", 0, "shutdown", inhibitorOwner, refusalText, "block").Store(&fd)
	if err != nil {
		return nil, fmt.Errorf("ask logind for an inhibitor: %w", err)
	}
	syscall.CloseOnExec(int(fd)) // a copy in a hook would keep the lock
	return os.NewFile(uintptr(fd), "inhibitor"), nil
}

// awaitRelease returns once logind has noticed that our lock is closed. It has
// no signal for a single lock.
func awaitRelease(ctx context.Context, bus *dbus.Conn) error {
	err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		held, err := listInhibitors(ctx, bus)
		return !slices.ContainsFunc(held, inhibitor.isOurs), err
	})
	if err != nil && !absent(err) {
		return fmt.Errorf("wait for logind to release the inhibitor: %w", err)
	}
	return nil
}

func listInhibitors(ctx context.Context, bus *dbus.Conn) (held []inhibitor, err error) {
	err = bus.Object(logindName, logindPath).CallWithContext(ctx, logindManager+".ListInhibitors", 0).Store(&held)
	return held, err
}

// checkNoShutdown fails once logind has announced a shutdown. The kubelet is stopping
// its pods then, and a mask would leave the node up without them.
func checkNoShutdown(ctx context.Context, bus *dbus.Conn) error {
	announced, err := readProperty[bool](ctx, bus.Object(logindName, logindPath), logindManager, "PreparingForShutdown")
	switch {
	case announced:
		return errors.New("the host is shutting down already")
	case err != nil && !absent(err):
		return fmt.Errorf("ask logind whether the host is shutting down: %w", err)
	}
	return nil
}

const (
	inhibitorsInterval = 2 * time.Second
	inhibitorsTimeout  = 30 * time.Second
)

// WatchInhibitors reports Inhibitors at once, and then each change, until ctx ends.
func WatchInhibitors(ctx context.Context, cfg config.Guard, report func(model.Inhibitors)) {
	var last model.Inhibitors
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		answer := Inhibitors(ctx, cfg)
		if answer.Err != "" {
			answer.Blocking = last.Blocking // a lock that was seen stands until it is seen to be gone
		}
		if !reflect.DeepEqual(answer, last) {
			last = answer
			report(answer)
		}
	}, inhibitorsInterval)
}

// Inhibitors returns the locks of other programs for which logind would refuse root a reboot.
// Before systemd 257 there are none.
func Inhibitors(ctx context.Context, cfg config.Guard) model.Inhibitors {
	ctx, cancel := context.WithTimeout(ctx, inhibitorsTimeout)
	defer cancel()
	var held []inhibitor
	err := onBus(ctx, cfg, func(ctx context.Context, bus *dbus.Conn) error {
		rootObeys, err := rootObeysInhibitors(ctx, bus)
		if rootObeys {
			held, err = listInhibitors(ctx, bus)
		}
		return err
	})
	answer := model.Inhibitors{Known: true}
	if err != nil && !absent(err) {
		answer.Err = err.Error()
	}
	for _, i := range held {
		// A delay lock only slows a reboot down, and root passes a block-weak one.
		refuses := i.Mode == "block" && slices.Contains(strings.Split(i.What, ":"), "shutdown")
		if refuses && !i.isOurs() {
			answer.Blocking = append(answer.Blocking, model.Inhibitor{Who: i.Who, Why: i.Why, PID: int(i.PID)})
		}
	}
	return answer
}

// InForce reports whether an agent's guard would make systemd refuse root a reboot now.
func InForce(ctx context.Context, cfg config.Guard) (inForce bool, err error) {
	err = onBus(ctx, cfg, func(ctx context.Context, bus *dbus.Conn) error {
		rootObeys, err := rootObeysInhibitors(ctx, bus)
		inForce = checkMasked(ctx, bus) == nil
		if inForce || !rootObeys {
			return err
		}
		held, err := listInhibitors(ctx, bus)
		inForce = slices.ContainsFunc(held, inhibitor.isOurs)
		return err
	})
	return inForce, err
}
