package controller

import (
	"cmp"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// boot is what a report needs of the statuses and configs that came before. It is stored, and so only added to.
type boot struct {
	ID       string `json:"id"`
	Restarts uint32 `json:"restarts"` // the boots before this one
	cause
	// As in EVE, a counter that has changed is echoed only after the next boot.
	counters

	Settled     bool     `json:"settled,omitempty"` // the way back from this boot has ended
	Next        cause    `json:"next,omitzero"`     // of a boot that came now
	Ordered     counters `json:"ordered,omitzero"`  // this and the rest are from the last config
	Retry       uint32   `json:"retry,omitempty"`
	Maintenance bool     `json:"maintenance,omitempty"`
}

type cause struct {
	Reason  apipb.BootReason `json:"reason"`
	Version string           `json:"version,omitempty"` // of the update that the boot is part of
}

type counters struct {
	Reboot   counter `json:"reboot"`
	Shutdown counter `json:"shutdown"`
}

type counter struct {
	Seen  bool   `json:"seen"`
	Value uint32 `json:"value"`
}

func counterOf(value *uint32) counter {
	if value == nil {
		return counter{}
	}
	return counter{Seen: true, Value: *value}
}

// or fills in the counters that have not been seen.
func (c counters) or(other counters) counters {
	return counters{Reboot: cmp.Or(c.Reboot, other.Reboot), Shutdown: cmp.Or(c.Shutdown, other.Shutdown)}
}

// after returns b with what a status, and the config that it was decided on, add to it.
func (b boot) after(bootID string, status ds.DrainStatus, device model.Device) boot {
	os := osOf(status)
	if b.ID != bootID {
		b = b.next(bootID, os)
	}
	if b.Version != "" && b.Version == os.Wanted && os.Running != "" && os.Running != b.Version {
		b.Reason = apipb.BootReason_FALLBACK
	}
	b.Settled = b.Settled || status.Phase == ds.Idle || status.Phase == ds.Complete
	switch operation := operationOf(status); {
	case isSwitching(os.State), operation == "":
		b.Next = updateCause(os)
	case status.Phase != ds.Complete: // an action that has been started may still take effect
	case operation == ds.Shutdown:
		b.Next = cause{Reason: apipb.BootReason_POWER_OFF_COMMAND}
	default:
		b.Next = cause{Reason: apipb.BootReason_REBOOT_COMMAND}
	}
	if !device.Known {
		return b
	}
	b.Ordered = counters{Reboot: counterOf(device.Reboot), Shutdown: counterOf(device.Shutdown)}.or(b.Ordered)
	b.counters = b.or(b.Ordered) // the first value orders nothing
	b.Maintenance = device.Maintenance
	if !device.Maintenance { // which suppresses a retry
		b.Retry = device.Retry
	}
	return b
}

// next is the boot that follows b.
func (b boot) next(id string, os ds.OS) boot {
	if b.ID == "" {
		return boot{ID: id, cause: cause{Reason: apipb.BootReason_FIRST}}
	}
	b.ID = id
	b.Restarts++
	b.cause = cmp.Or(updateCause(os), b.Next, cause{Reason: apipb.BootReason_UNKNOWN})
	b.Next = cause{}
	b.Settled = false
	b.counters = b.Ordered
	return b
}

// updateCause is zero unless the node is between two versions.
func updateCause(os ds.OS) cause {
	if !isSwitching(os.State) {
		return cause{}
	}
	return cause{Reason: apipb.BootReason_UPDATE, Version: os.Wanted}
}

func (c cause) text() string {
	switch c.Reason {
	case apipb.BootReason_FIRST:
		return "the first boot that zedkube reports"
	case apipb.BootReason_REBOOT_COMMAND:
		return "a reboot was ordered"
	case apipb.BootReason_UPDATE:
		return "the update to " + text(c.Version)
	case apipb.BootReason_FALLBACK:
		return "the node has fallen back from " + text(c.Version)
	case apipb.BootReason_POWER_OFF_COMMAND:
		return "a shutdown was ordered"
	}
	return "a boot that zedkube has not ordered"
}
