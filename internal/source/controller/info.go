package controller

import (
	"time"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const retryCondition = "a new version, or a change of retry_update.counter"

func (e entry) deviceInfo() *apipb.Info {
	bootTime := timestamp(time.Now().Add(-host.Uptime()).Round(time.Second))
	return &apipb.Info{Kind: apipb.Info_DEVICE, At: timestamp(e.at), Device: &apipb.DeviceInfo{
		HostName:         e.node,
		State:            e.state,
		RebootInProgress: e.state == apipb.DeviceState_REBOOTING,
		MaintenanceMode:  e.maintenance,
		BootTime:         bootTime,
		LastRebootTime:   bootTime,
		BootReason:       e.boot.Reason,
		BootReasonText:   bootReasonText(e.boot),
		RestartCounter:   e.boot.Restarts,
		RebootCounter:    e.boot.Reboot.Value,
		ShutdownCounter:  e.boot.Shutdown.Value,
		RetryCounter:     e.retry,
		Capability:       apipb.DeviceInfo_RETRY_AND_SHUTDOWN,
		Software:         e.software(),
	}}
}

func bootReasonText(b boot) string {
	switch b.Reason {
	case apipb.BootReason_FIRST:
		return "the first boot that zedkube has seen"
	case apipb.BootReason_REBOOT_COMMAND:
		return "a reboot was ordered"
	case apipb.BootReason_UPDATE:
		return "the update to " + text(b.Version)
	case apipb.BootReason_FALLBACK:
		return "the node has fallen back from " + text(b.Version)
	case apipb.BootReason_POWER_OFF_COMMAND:
		return "a shutdown was ordered"
	}
	return "a boot that zedkube has not ordered"
}

// software lists the running version, and then the wanted one if that is another.
// No field carries a drain, so the main blocker goes with the version that it holds up.
func (e entry) software() []*apipb.Software {
	running := &apipb.Software{
		Version: e.running, Activated: true, PartitionState: "active", State: apipb.ObjectState_INSTALLED, Status: apipb.Software_UPDATED,
	}
	list := []*apipb.Software{running}
	concerned := running
	if e.wanted != "" {
		wanted := running
		if e.wanted != e.running {
			wanted = &apipb.Software{Version: e.wanted, PartitionState: "unused"}
			list = append(list, wanted)
		}
		e.describeUpdate(wanted)
		if e.state == apipb.DeviceState_UPDATING_OS {
			concerned = wanted
		}
	}
	concerned.StepText = e.blocker
	if concerned.Error == nil {
		concerned.Error = e.obstacle()
	}
	return list
}

func (e entry) describeUpdate(s *apipb.Software) {
	s.State = apipb.ObjectState_INSTALLED
	s.Status = apipb.Software_UPDATING
	s.DownloadPercent = 100
	switch e.update {
	case ds.UpdateDownloading:
		s.State = apipb.ObjectState_DOWNLOAD_STARTED
		s.Status = apipb.Software_DOWNLOADING
		s.Step = apipb.Software_DOWNLOAD
		s.DownloadPercent = uint32(e.percent)
		s.StepPercent = uint32(e.percent)
	case ds.UpdateStaging:
		s.State = apipb.ObjectState_DELIVERED
		s.Step = apipb.Software_INITIALIZING
	case ds.UpdateStaged:
		if e.activate {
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
		s.Error = e.updateError()
	case ds.UpdateFailed:
		s.State = apipb.ObjectState_INITIAL
		s.Status = apipb.Software_FAILED
		s.DownloadPercent = uint32(e.percent)
		s.Error = e.updateError()
	default:
		s.State = apipb.ObjectState_INITIAL
		s.DownloadPercent = 0
	}
}

func (e entry) updateError() *apipb.ErrorInfo {
	outcome := "the update has failed"
	switch e.update {
	case ds.UpdateRollingBack:
		outcome = "the update is being rolled back"
	case ds.UpdateRolledBack:
		outcome = "the update has been rolled back"
	}
	if e.cause != "" {
		outcome += ": " + e.cause
	}
	return &apipb.ErrorInfo{Text: outcome, At: timestamp(e.at), Severity: apipb.ErrorInfo_ERROR, RetryCondition: retryCondition}
}

// obstacle is why the operation has failed, or why it waits. It is nil if there is neither.
func (e entry) obstacle() *apipb.ErrorInfo {
	info := &apipb.ErrorInfo{Text: e.blocker, At: timestamp(e.at), Severity: apipb.ErrorInfo_NOTICE, RetryCondition: e.remedy}
	switch {
	case e.needsPerson:
		info.Severity = apipb.ErrorInfo_WARNING
	case e.blocker != "":
	case e.failure != "" && !e.updateHasFailed(): // that has an entry of its own
		info.Text = e.failure
		info.Severity = apipb.ErrorInfo_ERROR
	default:
		return nil
	}
	return info
}

func (e entry) updateHasFailed() bool {
	return e.update == ds.UpdateFailed || e.update == ds.UpdateRolledBack
}

// contentTreeInfo has the error of any failed update, since the status does not say whether the image was at fault.
func (e entry) contentTreeInfo() *apipb.Info {
	tree := &apipb.ContentTreeInfo{Uuid: e.image.id, Sha256: e.image.sha256, State: apipb.ObjectState_LOADED, Percent: 100}
	switch e.update {
	case ds.UpdateDownloading:
		tree.State = apipb.ObjectState_DOWNLOAD_STARTED
		tree.Percent = uint32(e.percent)
	case ds.UpdateFailed:
		tree.State = apipb.ObjectState_INITIAL
		tree.Percent = uint32(e.percent)
		tree.Error = e.updateError()
	}
	return &apipb.Info{Kind: apipb.Info_CONTENT_TREE, At: timestamp(e.at), ContentTree: tree}
}

func timestamp(t time.Time) *apipb.Timestamp {
	return &apipb.Timestamp{Seconds: t.Unix(), Nanos: int32(t.Nanosecond())}
}
