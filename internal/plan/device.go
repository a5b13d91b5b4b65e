package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func updateRequest(u Update) Request {
	return Request{Source: "controller/update", List: updateFeed, ID: strconv.Itoa(u.Round), Operation: ds.Update, Detail: u.Version}
}

func underWay(u Update) bool {
	return u.State != "" && u.State != UpdateDone && u.State != UpdateFailed
}

// readDevice turns changed counters into requests.
func (d *decider) readDevice() {
	dev := d.Device
	if dev.Problem != nil {
		d.warnOf(*dev.Problem)
	}
	if !dev.Known {
		return
	}
	if !dev.Timestamp.IsZero() {
		if dev.Timestamp.Before(d.rec.ConfigTime) {
			d.warnOf(Problem{Where: "device config", Message: fmt.Sprintf("its config_timestamp %s is older than %s, which has been seen",
				stamp(dev.Timestamp), stamp(d.rec.ConfigTime))})
			return
		}
		if !dev.Timestamp.Equal(d.rec.ConfigTime) {
			d.rec.ConfigTime = dev.Timestamp.UTC()
		}
	}
	d.readCounter(ds.Reboot, dev.Reboot, &d.rec.RebootCounter)
	d.readCounter(ds.Shutdown, dev.Shutdown, &d.rec.ShutdownCounter)
	d.readBaseOS()
}

func (d *decider) readCounter(op ds.Operation, now *uint32, recorded **uint32) {
	if now == nil {
		return
	}
	if before := *recorded; before != nil && *before != *now {
		d.add(Request{Source: "controller/" + string(op), ID: fmt.Sprint(*now), Operation: op, Detail: fmt.Sprintf("counter %d", *now)})
	}
	*recorded = now
}

func (d *decider) readBaseOS() {
	u, dev := &d.rec.Update, d.Device
	if u.Booted || d.committed() {
		return
	}
	if dev.Maintenance {
		u.Activate = false
		return
	}
	if dev.OSVersion != u.Version || dev.Retry != u.Retry && u.State == UpdateFailed {
		if *u = (Update{Version: dev.OSVersion, Round: u.Round + 1}); u.Version != "" {
			u.State = UpdateNew
		}
	}
	u.Retry, u.Activate = dev.Retry, dev.Activate
}

// stepUpdate stages the new version while the node works, checks it after the
// boot, and lists the request for the drain between the two.
func (d *decider) stepUpdate() RequestList {
	u := &d.rec.Update
	if u.Booted {
		if d.checkBootedVersion(); u.Booted {
			return RequestList{Pending: true}
		}
	}
	if u.State == UpdateNew {
		switch running, known := d.runningVersion("before"); {
		case !known:
		case running == u.Version:
			u.State = UpdateDone
		case !d.Config.Commands[RunStage] && !d.Config.Commands[RunActivate]:
			d.failUpdate("neither actions.stageUpdate nor actions.activateUpdate is configured")
		default:
			u.State = UpdateStaging
		}
	}
	if u.State == UpdateStaging {
		d.stage()
	}
	ready := u.State == UpdateStaged || u.State == UpdateActivating || u.State == UpdateActivated
	if ready && u.Activate || u.State == UpdateFailed { // a failed one is listed so that its failure stays
		return RequestList{Requests: []Request{updateRequest(*u)}}
	}
	return RequestList{}
}

func (d *decider) updateStep(command HostCommand, when string) Step {
	u := d.rec.Update
	return step(Run{Command: command, Operation: ds.Update, OSVersion: u.Version}, string(command), fmt.Sprint(when, u.Round))
}

func (d *decider) stage() {
	u := &d.rec.Update
	if !d.Config.Commands[RunStage] {
		u.State = UpdateStaged
		return
	}
	switch a := d.once(d.updateStep(RunStage, ""), 0); {
	case a.Succeeded():
		u.State = UpdateStaged
	case a.Signalled: // the host is going down; it is staged again after the boot
		d.once(d.updateStep(RunStage, ""), time.Minute)
	case a.Failed():
		d.failUpdate("staging has failed: " + a.Err)
	}
}

func (d *decider) runningVersion(when string) (version string, known bool) {
	a := d.once(d.updateStep(RunOSVersion, when), 5*time.Minute)
	if a.Failed() {
		d.warn(about(ds.KindAction, Ref{Name: string(RunOSVersion)}), ds.ReasonActionFailed,
			"the running version is unknown: "+a.Err, "correct actions.osVersion")
	}
	return strings.TrimSpace(a.Output), a.Succeeded()
}

func (d *decider) checkBootedVersion() {
	u := &d.rec.Update
	running, known := d.runningVersion("after")
	switch u.Booted = !known; {
	case !known:
	case running == u.Version:
		u.State = UpdateDone
	case u.State == UpdateActivating: // the power went before it was done
		u.State, u.Round = UpdateStaged, u.Round+1
	default:
		d.failUpdate(fmt.Sprintf("the node has come back on %q", running))
		if op := d.rec.Op; op != nil && op.Stage == Returning {
			op.Outcome, op.Message = Failed, d.rec.Failure.Message
		}
	}
}

func (d *decider) failUpdate(cause string) {
	u := &d.rec.Update
	message := clip(fmt.Sprintf("the update to %s has failed, and waits for a new version or retry_update.counter: %s", u.Version, cause))
	d.rec.Failure = &Failure{Requests: []Request{updateRequest(*u)}, Cordoned: u.State == UpdateActivated,
		Failure: ds.Failure{Reason: ds.ReasonUpdateFailed, Message: message, At: d.now.Wall.UTC()}}
	d.abandonUpdate()
	d.nodeEvent(true, "UpdateFailed", message)
}

func (d *decider) abandonUpdate() {
	if u := &d.rec.Update; underWay(*u) && !u.Booted {
		if u.State = UpdateFailed; !d.spent(updateRequest(*u)) {
			d.rec.Spent = append(d.rec.Spent, updateRequest(*u))
		}
	}
}

// activate reports whether the update, if there is one, will be booted next.
func (d *decider) activate() bool {
	u := &d.rec.Update
	if d.rec.Op.Kind != ds.Update || u.State == UpdateActivated {
		return true
	}
	a := Attempt{Ended: d.now.Up}
	if d.Config.Commands[RunActivate] {
		u.State = UpdateActivating
		a = d.once(d.updateStep(RunActivate, ""), 0)
	}
	switch {
	case a.Succeeded():
		u.State = UpdateActivated
		return true
	case a.Failed():
		d.fail(ds.ReasonActionFailed, "activating "+u.Version+" has failed: "+a.Err)
	default:
		d.work(about(ds.KindAction, Ref{Name: string(RunActivate)}), ds.ReasonActionRunning, "activating "+u.Version)
	}
	return false
}

func (d *decider) items() ConfigItems {
	return ConfigItems{
		DrainTimeout: cmp.Or(d.Device.Items.DrainTimeout, d.Items.DrainTimeout, d.Config.DrainTimeout),
		SkipAfter:    cmp.Or(d.Device.Items.SkipAfter, d.Items.SkipAfter),
	}
}
