package request

import (
	"fmt"
	"reflect"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// slowestClock is how far behind a node's clock may be, as that of a box without an RTC is after
// a time in store. A timestamp that is further ahead comes from a controller's wrong clock.
const slowestClock = 365 * 24 * time.Hour

// ReadDevice turns what has changed in the device config into requests, and keeps its config items.
func (l *Ledger) ReadDevice(device model.Device) {
	if device.Problem != nil {
		l.WarnOf(*device.Problem)
	}
	noConfig := !device.Known && !device.Pending && device.Problem == nil
	if noConfig {
		l.Device.Items = model.ConfigItems{}
	}
	if !device.Known || !l.acceptTimestamp(device.Timestamp) {
		return
	}
	shutdown := model.KindShutdown
	if device.ShutdownKeepsPower {
		shutdown = model.KindPreparePowerOff
	}
	l.Device.Reboot = l.readCounter(model.ControllerRebootSource, model.KindReboot, l.Device.Reboot, device.Reboot)
	l.Device.Shutdown = l.readCounter(model.ControllerShutdownSource, shutdown, l.Device.Shutdown, device.Shutdown)
	l.Device.Items = device.Items
	if !l.Irrevocable { // what the controller wants now is taken up afterwards
		l.readUpdate(device)
	}
}

// acceptTimestamp refuses a config that is older than one seen before. A time in
// the far future is never kept, since it would make every later config look old.
func (l *Ledger) acceptTimestamp(timestamp time.Time) bool {
	if l.inTheFarFuture(l.Device.Timestamp) {
		l.Device.Timestamp = time.Time{}
	}
	subject := rule.Named(ds.KindSource, "device config")
	switch {
	case timestamp.IsZero() || timestamp.Equal(l.Device.Timestamp):
	case timestamp.Before(l.Device.Timestamp):
		l.Warnings.Warn(subject, ds.ReasonBadInput,
			fmt.Sprintf("its config_timestamp %s is older than %s, which has been seen", phrase.Time(timestamp), phrase.Time(l.Device.Timestamp)),
			"send a config with a later timestamp, or with none; until then it changes nothing")
		return false
	case l.inTheFarFuture(timestamp):
		l.Warnings.Warn(subject, ds.ReasonBadInput,
			fmt.Sprintf("its config_timestamp %s is over a year ahead, so the config is obeyed but its timestamp is not kept", phrase.Time(timestamp)),
			"check the clocks of the controller and of this node")
	default:
		l.Device.Timestamp = timestamp.UTC()
	}
	return true
}

func (l *Ledger) inTheFarFuture(t time.Time) bool {
	now := l.Clock.Now()
	return now.ClockIsSet() && t.After(now.Wall.Add(slowestClock))
}

// readCounter makes the request if the counter has changed, and returns the value to record. The first one ever seen orders nothing.
func (l *Ledger) readCounter(source string, kind model.Kind, recorded, current *uint32) *uint32 {
	if current == nil {
		return recorded
	}
	if recorded != nil && *recorded != *current {
		l.Add(model.Request{ID: fmt.Sprint(*current), Origin: model.Origin{Source: source}, Kind: kind, Params: model.Params{Detail: fmt.Sprintf("counter %d", *current)}})
	}
	return current
}

// readUpdate makes a request when the controller names a new release, and again when it asks for another try at one that has not come about.
func (l *Ledger) readUpdate(device model.Device) {
	params := model.Params{Version: device.OSVersion, StageOnly: !device.Activate || device.Maintenance}
	if !l.Config.IgnoresDeviceImage {
		params.Image = device.Image
	}
	var last model.Request
	own := l.Last(func(r model.Request) bool { return r.Source == model.ControllerUpdateSource })
	if own != nil {
		last = *own
	}
	isOpen := own != nil && isStanding(last)
	if isOpen && (device.Maintenance || last.Release().Matches(params.Release())) {
		own.StageOnly = params.StageOnly
	}
	if device.Maintenance {
		return
	}

	// One that was too far along to be called back when the config changed may have fallen back since.
	for _, r := range l.Where(func(r model.Request) bool {
		return r.Source == model.ControllerUpdateSource && isStanding(r) && !l.IsBound(r)
	}) {
		if !r.Release().Matches(params.Release()) {
			l.CallBack(r, ds.ReasonWithdrawn)
		}
	}
	isOpen = isOpen && own.IsOpen()

	before := l.Device
	l.Device.Release, l.Device.Retry, l.Device.Activate = params.Release(), device.Retry, device.Activate
	isCorrected := last.Outcome.Reason == ds.ReasonDownloadFailed && last.Version == params.Version && !reflect.DeepEqual(last.Image, params.Image)
	isRetry := before.Release.Version == params.Version && before.Retry != device.Retry || isCorrected
	latest := l.LatestUpdate()
	hasNotComeAbout := !latest.IsOpen() && latest.Outcome.Code != ds.CodeSucceeded
	takesChargeAgain := device.Activate && !before.Activate && latest.Source != model.ControllerUpdateSource
	switch {
	case params.Version == "":
		return
	case !before.Release.Matches(params.Release()), !isOpen && hasNotComeAbout && (isRetry || takesChargeAgain):
		own = l.addUpdate(model.Request{Origin: model.Origin{Source: model.ControllerUpdateSource}, Kind: model.KindUpdate, Params: params})
	case isOpen:
		own.Image = params.Image
	default:
		return
	}
	if isRetry {
		own.Retry.Asked++
	}
}

// IgnoredImage warns that stageUpdate gets no file although the controller names one, while that may explain a failure.
func (l *Ledger) IgnoredImage(device model.Device, isStaging bool) rule.Verdict {
	v := rule.Open()
	latest := l.LatestUpdate()
	mayMatter := latest.Source == model.ControllerUpdateSource && (isStaging || latest.Outcome.Code == ds.CodeFailed)
	if l.Config.IgnoresDeviceImage && device.Image.IsNamed() && mayMatter {
		v.Warn(rule.Named(ds.KindAction, "download"), ds.ReasonImageIgnored,
			"the image that the device config names for "+latest.Version+" is not downloaded, since images.sources is empty",
			"list its server in images.sources, unless stageUpdate fetches the image itself")
	}
	return v
}
