package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The sources of the requests that the counters make.
const (
	rebootSource   = "controller/reboot"
	shutdownSource = "controller/shutdown"
)

// describe returns all that the controller is told at one time, without any timestamp.
// The first message is the device's. If the wanted version has an image, its content tree follows.
func describe(status ds.DrainStatus, device model.Device, noted boot) []*apipb.Info {
	maintenance := noted.Maintenance || hasRequest(status, func(r ds.Request) bool { return r.Purpose != "" })
	state := deviceState(status, maintenance, noted)
	infos := []*apipb.Info{{Kind: apipb.Info_DEVICE, Device: &apipb.DeviceInfo{
		HostName:         text(status.Node),
		State:            state,
		RebootInProgress: state == apipb.DeviceState_REBOOTING,
		MaintenanceMode:  maintenance,
		BootReason:       noted.Reason,
		BootReasonText:   noted.text(),
		RestartCounter:   noted.Restarts,
		RebootCounter:    noted.Reboot.Value,
		ShutdownCounter:  noted.Shutdown.Value,
		RetryCounter:     noted.Retry,
		Capability:       apipb.DeviceInfo_RETRY_AND_SHUTDOWN,
		Software:         software(status, device, noted, state),
	}}}
	if device.Image.ID != "" {
		infos = append(infos, &apipb.Info{Kind: apipb.Info_CONTENT_TREE, ContentTree: contentTree(osOf(status), device)})
	}
	return infos
}

// deviceState changes as soon as an order is accepted. The API has no state for a drain.
func deviceState(status ds.DrainStatus, maintenance bool, noted boot) apipb.DeviceState {
	operation := operationOf(status)
	cutsPower := func(r ds.Request) bool { return effect(r) == ds.Shutdown && r.Source != shutdownSource }
	switch {
	case isSwitching(osOf(status).State) || operation == ds.Update || status.Phase == ds.Staging:
		return apipb.DeviceState_UPDATING_OS
	case operation == ds.Reboot:
		return apipb.DeviceState_REBOOTING
	case operation == ds.Shutdown && status.Phase != ds.Complete:
		return apipb.DeviceState_PREPARING_POWER_OFF
	case operation == ds.Shutdown && hasRequest(status, cutsPower):
		return apipb.DeviceState_POWERING_OFF
	case operation == ds.Shutdown:
		return apipb.DeviceState_PREPARED_POWER_OFF
	case maintenance:
		return apipb.DeviceState_MAINTENANCE
	case status.Phase == ds.Recovering && !noted.Settled:
		return apipb.DeviceState_BOOTING
	}
	return apipb.DeviceState_ONLINE
}

// operationOf is the update, reboot or shutdown that the requests will bring about, or "".
func operationOf(status ds.DrainStatus) ds.Operation {
	if status.Operation == ds.Shutdown && asksFor(status, ds.Shutdown) { // it may outrank a reboot
		return ds.Shutdown
	}
	for _, operation := range []ds.Operation{ds.Update, ds.Reboot, ds.Shutdown} {
		if asksFor(status, operation) {
			return operation
		}
	}
	return ""
}

func asksFor(status ds.DrainStatus, operation ds.Operation) bool {
	return hasRequest(status, func(r ds.Request) bool { return effect(r) == operation })
}

func hasRequest(status ds.DrainStatus, test func(ds.Request) bool) bool {
	return slices.ContainsFunc(status.Requests, test)
}

func effect(r ds.Request) ds.Operation { return cmp.Or(r.Intent, r.Operation) }

// software lists the running version, and then the wanted one if that is another. No field carries a drain or
// a refusal, so the main blocker goes with the version that it holds up, and any other fault with the running one.
func software(status ds.DrainStatus, device model.Device, noted boot, state apipb.DeviceState) []*apipb.Software {
	os := osOf(status)
	running := &apipb.Software{
		Version: text(os.Running), Activated: true, PartitionState: "active", State: apipb.ObjectState_INSTALLED, Status: apipb.Software_UPDATED,
	}
	list := []*apipb.Software{running}
	if os.Wanted != "" && os.Wanted != os.Running {
		list = append(list, &apipb.Software{Version: text(os.Wanted), PartitionState: "unused"})
	}
	heldUp := running
	if wanted := list[len(list)-1]; os.Wanted != "" && (os.State != "" || wanted != running) {
		toBeBooted := asksFor(status, ds.Update) || device.OSVersion == os.Wanted && device.Activate && !device.Maintenance
		describeUpdate(wanted, os, toBeBooted)
		if state == apipb.DeviceState_UPDATING_OS {
			heldUp = wanted
		}
	}
	if failure := failureOf(status, noted); failure != "" {
		addError(running, &apipb.ErrorInfo{Text: text(failure), Severity: apipb.ErrorInfo_ERROR})
	}
	if device.Refused {
		p := device.Problem
		addError(running, &apipb.ErrorInfo{Text: text(p.Message), Severity: apipb.ErrorInfo_ERROR, RetryCondition: text(p.Remedy)})
	}
	if len(status.Blockers) > 0 {
		describeBlocker(heldUp, status)
	}
	return list
}

// describeBlocker makes an error only of what needs a person, since the other steps are those of any good drain.
func describeBlocker(s *apipb.Software, status ds.DrainStatus) {
	main := status.Blockers[0]
	name := model.Ref{Namespace: main.Namespace, Name: main.Name}
	s.StepText = text(fmt.Sprintf("%s: %s %s: %s", status.Phase, main.Kind, name, main.Message))
	if main.Needs == ds.NeedsPerson {
		addError(s, &apipb.ErrorInfo{Text: s.StepText, Severity: apipb.ErrorInfo_WARNING, RetryCondition: text(main.Remedy)})
	}
}

// addError joins the errors of a version, which has room for only one, so that none hides another.
func addError(s *apipb.Software, next *apipb.ErrorInfo) {
	if s.Error != nil {
		next.Text = s.Error.Text + "; " + next.Text
		next.Severity = max(s.Error.Severity, next.Severity)
		next.RetryCondition = cmp.Or(next.RetryCondition, s.Error.RetryCondition)
	}
	s.Error = next
}

// failureOf says why the last operation has failed, unless that was an update, whose version has an error of its own.
// Otherwise it says why an order of the counters has ended without a boot, which a later failure must not hide.
func failureOf(status ds.DrainStatus, noted boot) string {
	if f := status.Failure; f != nil && (f.Reason != ds.ReasonUpdateFailed || updateError(osOf(status)) == nil) {
		return f.Message
	}
	unechoed := map[string]bool{rebootSource: noted.Reboot != noted.Ordered.Reboot, shutdownSource: noted.Shutdown != noted.Ordered.Shutdown}
	for _, o := range slices.Backward(status.Outcomes) {
		if !unechoed[o.Source] {
			continue
		}
		if o.Code == ds.CodeSucceeded || hasRequest(status, func(r ds.Request) bool { return r.Source == o.Source }) {
			return ""
		}
		return fmt.Sprintf("the %s has not been carried out: %s", o.Kind, cmp.Or(o.Message, string(o.Code)))
	}
	return ""
}

func describeUpdate(s *apipb.Software, os ds.OS, toBeBooted bool) {
	s.State = apipb.ObjectState_INSTALLED
	s.Status = apipb.Software_UPDATING
	s.DownloadPercent = 100
	s.Error = updateError(os)
	switch os.State {
	case ds.UpdateDownloading:
		s.State = apipb.ObjectState_DOWNLOAD_STARTED
		s.Status = apipb.Software_DOWNLOADING
		s.Step = apipb.Software_DOWNLOAD
		s.DownloadPercent = downloadPercent(os)
		s.StepPercent = downloadPercent(os)
	case ds.UpdateStaging:
		s.State = apipb.ObjectState_DELIVERED
		s.Step = apipb.Software_INITIALIZING
	case ds.UpdateStaged:
		if toBeBooted {
			s.Step = apipb.Software_DEFERRED
		} else {
			s.Status = apipb.Software_DOWNLOAD_DONE
		}
	case ds.UpdateActivated:
		s.PartitionState = "updating"
		s.Step = apipb.Software_REBOOTING
	case ds.UpdateOnTrial:
		s.PartitionState = "inprogress"
		s.Step = apipb.Software_TESTING
	case ds.UpdateConfirmed:
		s.Status = apipb.Software_UPDATED
	case ds.UpdateRollingBack, ds.UpdateRolledBack:
		s.PartitionState = "inprogress" // as EVE leaves the partition that has failed
		s.Status = apipb.Software_FAILED
	case ds.UpdateFailed:
		s.State = apipb.ObjectState_INITIAL
		s.Status = apipb.Software_FAILED
		s.DownloadPercent = downloadPercent(os)
	default:
		s.State = apipb.ObjectState_INITIAL
		s.DownloadPercent = 0
	}
}

// updateError is nil unless the update has failed.
func updateError(os ds.OS) *apipb.ErrorInfo {
	outcome, failed := map[ds.UpdateState]string{
		ds.UpdateFailed:      "the update has failed",
		ds.UpdateRollingBack: "the update is being rolled back",
		ds.UpdateRolledBack:  "the update has been rolled back",
	}[os.State]
	if !failed {
		return nil
	}
	if os.Cause != "" {
		outcome += ": " + text(os.Cause)
	}
	return &apipb.ErrorInfo{Text: outcome, Severity: apipb.ErrorInfo_ERROR, RetryCondition: "a new version or image, or a change of retry_update.counter"}
}

// contentTree is LOADED only once the node has verified the very sum that the config names.
// It has the error of any failed update, since the status does not say whether the image was at fault.
func contentTree(os ds.OS, device model.Device) *apipb.ContentTreeInfo {
	tree := &apipb.ContentTreeInfo{Uuid: text(device.Image.ID), Sha256: text(device.Image.SHA256), State: apipb.ObjectState_INITIAL}
	switch {
	case device.Image.Problem != "":
		tree.Error = &apipb.ErrorInfo{Text: text(device.Image.Problem), Severity: apipb.ErrorInfo_ERROR}
	case os.Wanted != device.OSVersion || os.SHA256 != device.Image.SHA256 || os.State == "":
	case os.State == ds.UpdateDownloading:
		tree.State = apipb.ObjectState_DOWNLOAD_STARTED
		tree.Percent = downloadPercent(os)
	case os.State == ds.UpdateFailed:
		tree.Percent = downloadPercent(os)
		tree.Error = updateError(os)
	default:
		tree.State = apipb.ObjectState_LOADED
		tree.Percent = 100
	}
	return tree
}

func downloadPercent(os ds.OS) uint32 {
	if os.ImageBytes <= 0 {
		return 0
	}
	return uint32(min(100, 100*float64(os.DownloadedBytes)/float64(os.ImageBytes)))
}

// isSwitching reports whether the update is between its activation and its end.
func isSwitching(state ds.UpdateState) bool {
	return state == ds.UpdateActivated || state == ds.UpdateOnTrial || state == ds.UpdateRollingBack
}

func osOf(status ds.DrainStatus) ds.OS { return *cmp.Or(status.OS, &ds.OS{}) }

// text is short and valid UTF-8, without which a message cannot be encoded.
func text(s string) string { return phrase.Clip(phrase.Line(strings.TrimSpace(s))) }
