// Package controller speaks EVE's signed device API v2. It onboards the node, polls
// for its device config, and reports what becomes of the orders in it.
package controller

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
	"github.com/zedkube/zedkube/internal/source/device"
)

// Watch calls setDevice after the first attempt to get the device config, and then on each
// change, until ctx ends. On a fault it hands over the last good Device with Problem
// set. Meanwhile it delivers the reports in the outbox.
func Watch(ctx context.Context, cfg config.DeviceConfig, stateDir string, outbox *Outbox, setDevice func(model.Device)) {
	interval := time.Duration(cfg.Interval)
	s := newSession(cfg, stateDir)
	s.device.UUID = StoredUUID(stateDir) // it finds the Node while the controller is away
	w := &watcher{session: s, sender: newSender(s, outbox, interval), interval: interval, retry: device.RetryBackoff(interval)}
	outbox.restart()

	var last model.Device
	pollDue := time.After(0)
	for {
		var sendDue <-chan time.Time
		if delay, due := w.sender.next(); due {
			sendDue = time.After(delay)
		}
		select {
		case <-ctx.Done():
			return
		case <-outbox.changed:
			outbox.saveBoot()
			continue
		case <-pollDue:
			pollDue = time.After(w.poll(ctx))
		case <-sendDue:
			w.sender.send(ctx)
		}
		if d := w.device(); ctx.Err() == nil && !reflect.DeepEqual(d, last) {
			last = d
			setDevice(d)
		}
	}
}

// watcher takes turns between polling and reporting, which share one session.
type watcher struct {
	session  *session
	sender   *sender
	interval time.Duration
	retry    wait.Backoff
	pollErr  error
}

// poll returns the time until the next one.
func (w *watcher) poll(ctx context.Context) time.Duration {
	wasAway := w.pollErr != nil
	uuid, epoch := w.session.uuid, w.session.epoch
	w.pollErr = w.session.poll(ctx)
	if w.session.uuid != uuid || w.session.epoch != epoch { // the controller may have lost what it was told
		w.sender.repeat()
	}
	if w.pollErr != nil {
		return w.retry.Step()
	}
	if wasAway {
		w.sender.retryNow()
	}
	w.retry = device.RetryBackoff(w.interval)
	return wait.Jitter(w.interval/2, 1)
}

func (w *watcher) device() model.Device {
	d := w.session.device
	d.ShutdownKeepsPower = true
	err := w.pollErr
	if err == nil && w.sender.err != nil {
		err = fmt.Errorf("info: a report is not delivered: %w", w.sender.err)
	}
	if err != nil {
		d.Problem = &model.Problem{Source: "device", Where: w.session.client.cfg.Controller.URL, Message: plain.Line(err.Error())}
		d.Problem.Remedy = "it is tried again by itself; if this lasts, check the controller, the network and deviceConfig"
		if errors.Is(err, errReplay) {
			d.Problem.Remedy = replayRemedy
		}
	}
	return d
}

// StoredUUID returns the UUID that the controller has given this node, or "".
func StoredUUID(stateDir string) string {
	known, _ := load[enrolment](folderIn(stateDir).path(enrolmentFile)) // Watch names a file that cannot be read
	return known.UUID
}

// Check fetches the controller's certificates, and checks them against the pinned root. It writes nothing.
func Check(ctx context.Context, cfg config.DeviceConfig) error {
	c := client{cfg: cfg, timeout: callTimeout}
	return c.fetchSigner(ctx)
}

// CheckOnboarding reads what a node that has not enrolled yet would register with.
func CheckOnboarding(cfg config.Controller, stateDir string) error {
	if cfg.OnboardCertFile == "" || StoredUUID(stateDir) != "" {
		return nil
	}
	_, _, err := readOnboarding(cfg)
	return err
}
