package controller

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	"github.com/zedkube/zedkube/internal/report/plain"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// report is all that the controller is told at one time.
type report struct {
	milestone
	percent int    // of the download
	blocker string // the main one, with its progress
	remedy  string
}

// milestone is the part of a report whose every change is worth a report of its own.
type milestone struct {
	node        string
	state       apipb.DeviceState
	boot        boot
	retry       uint32
	maintenance bool
	needsPerson bool   // the main blocker does
	failure     string // of the last operation

	running, wanted string // versions
	update          ds.UpdateState
	cause           string // of the update's failure
	activate        bool   // the wanted version is to be booted
	image           image
}

// image is the controller's content tree of the wanted version.
type image struct{ id, sha256 string }

func describe(device model.Device, decision plan.Decision, noted boot) report {
	status := decision.Status
	os := osOf(status)
	r := report{milestone: milestone{
		node:        text(status.Node),
		state:       deviceState(device, decision),
		boot:        noted,
		retry:       decision.Record.Update.Retry,
		maintenance: inMaintenance(device, decision.Record),
		running:     text(os.Running),
		wanted:      text(os.Wanted),
		update:      os.State,
		cause:       text(os.Cause),
		activate:    decision.Record.Update.Activate,
	}}
	if status.Failure != nil {
		r.failure = text(status.Failure.Message)
	}
	if os.Wanted != "" && os.Wanted == device.OSVersion {
		r.image = image{id: text(device.Image.ID), sha256: text(device.Image.SHA256)}
	}
	if os.ImageBytes > 0 {
		r.percent = int(min(100, 100*float64(os.DownloadedBytes)/float64(os.ImageBytes)))
	}
	if blockers := (agentreport.Report{}).WithStatus(status).Blockers; len(blockers) > 0 {
		main := blockers[0]
		name := model.Ref{Namespace: main.Namespace, Name: main.Name}
		r.blocker = text(fmt.Sprintf("%s: %s %s: %s", status.Phase, main.Kind, name, main.Message))
		r.remedy = text(main.Remedy)
		r.needsPerson = main.Needs == ds.NeedsPerson
	}
	return r
}

// deviceState changes as soon as an order is accepted. The API has no state for a drain.
func deviceState(device model.Device, decision plan.Decision) apipb.DeviceState {
	record := decision.Record
	requests := request.Set(record.Requests)
	op := cmp.Or(record.Op, &model.Operation{})
	switch {
	case isSwitching(osOf(decision.Status).State) || requests.Operation() == ds.Update || decision.Status.Phase == ds.Staging:
		return apipb.DeviceState_UPDATING_OS
	case requests.Restarts():
		return apipb.DeviceState_REBOOTING
	case requests.StaysDown() && (op.State == model.Acting || op.State == model.Acted):
		return apipb.DeviceState_POWERING_OFF
	case requests.StaysDown() && decision.Status.Phase == ds.Complete:
		return apipb.DeviceState_PREPARED_POWER_OFF
	case requests.StaysDown():
		return apipb.DeviceState_PREPARING_POWER_OFF
	case inMaintenance(device, record):
		return apipb.DeviceState_MAINTENANCE
	case op.State == model.Recovering && op.Booted:
		return apipb.DeviceState_BOOTING
	}
	return apipb.DeviceState_ONLINE
}

func inMaintenance(device model.Device, record model.Record) bool {
	return device.Maintenance || request.Set(record.Requests).Purpose() != ""
}

// text is short and valid UTF-8, without which a message cannot be encoded.
func text(s string) string { return phrase.Clip(plain.Line(strings.TrimSpace(s))) }
