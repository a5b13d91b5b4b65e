package request

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// slowestClock is how far behind a node's clock may be, as that of a box without an RTC is after
// a time in store. A timestamp that is further ahead comes from a controller's wrong clock.
const slowestClock = 365 * 24 * time.Hour

// ReadDevice turns changed counters into requests, and keeps the config items. It reports
// whether the device config counts: if not, no other part of it may be used either.
func (in *Intake) ReadDevice(device model.Device) (accepted bool) {
	if device.Problem != nil {
		in.WarnOf(*device.Problem)
	}
	noConfig := !device.Known && !device.Pending && device.Problem == nil
	if noConfig {
		in.Record.DeviceItems = model.ConfigItems{}
	}
	if !device.Known || !in.acceptTimestamp(device.Timestamp) {
		return false
	}
	in.Record.RebootCounter = in.readCounter(model.Request{Operation: ds.Reboot}, in.Record.RebootCounter, device.Reboot)
	in.Record.ShutdownCounter = in.readCounter(model.Request{Operation: ds.Shutdown, KeepsPower: device.ShutdownKeepsPower}, in.Record.ShutdownCounter, device.Shutdown)
	in.Record.DeviceItems = device.Items
	return true
}

// acceptTimestamp refuses a config that is older than one seen before. A time in
// the far future is never kept, since it would make every later config look old.
func (in *Intake) acceptTimestamp(timestamp time.Time) bool {
	record := in.Record
	if in.inTheFarFuture(record.ConfigTime) {
		record.ConfigTime = time.Time{}
	}
	subject := rule.Named(ds.KindSource, "device config")
	switch {
	case timestamp.IsZero() || timestamp.Equal(record.ConfigTime):
	case timestamp.Before(record.ConfigTime):
		in.Warnings.Warn(subject, ds.ReasonBadInput,
			fmt.Sprintf("its config_timestamp %s is older than %s, which has been seen", phrase.Time(timestamp), phrase.Time(record.ConfigTime)),
			"send a config with a later timestamp, or with none; until then it changes nothing")
		return false
	case in.inTheFarFuture(timestamp):
		in.Warnings.Warn(subject, ds.ReasonBadInput,
			fmt.Sprintf("its config_timestamp %s is over a year ahead, so the config is obeyed but its timestamp is not kept", phrase.Time(timestamp)),
			"check the clocks of the controller and of this node")
	default:
		record.ConfigTime = timestamp.UTC()
	}
	return true
}

func (in *Intake) inTheFarFuture(t time.Time) bool {
	now := in.Clock.Now()
	return now.ClockIsSet() && t.After(now.Wall.Add(slowestClock))
}

// readCounter makes the request if the counter has changed, and returns the value to record. The first one ever seen orders nothing.
func (in *Intake) readCounter(r model.Request, recorded, current *uint32) *uint32 {
	if current == nil {
		return recorded
	}
	if recorded != nil && *recorded != *current {
		r.Source = ControllerPrefix + string(r.Operation)
		r.ID = fmt.Sprint(*current)
		r.Detail = fmt.Sprintf("counter %d", *current)
		in.add(r)
	}
	return current
}
