package guard

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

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
