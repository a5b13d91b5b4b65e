package controller

import (
	"cmp"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// boot is what the controller is told about this boot. Only the first decision after
// a boot can tell it, so it is stored for an agent that restarts.
type boot struct {
	ID       string           `json:"id"`
	Restarts uint32           `json:"restarts"` // the boots before this one
	Reason   apipb.BootReason `json:"reason"`
	Version  string           `json:"version,omitempty"` // of the update that the boot is part of
	// As in EVE, a counter that has changed is echoed only after the next boot.
	Reboot   counter `json:"reboot"`
	Shutdown counter `json:"shutdown"`
}

type counter struct {
	Seen  bool   `json:"seen"`
	Value uint32 `json:"value"`
}

// orFirst takes the recorded value if there has been none, since the first one orders nothing.
func (c counter) orFirst(recorded *uint32) counter {
	if c.Seen || recorded == nil {
		return c
	}
	return counter{Seen: true, Value: *recorded}
}

// after returns b with what a decision adds to it.
func (b boot) after(snapshot plan.Snapshot, decision plan.Decision) boot {
	os := osOf(decision.Status)
	if b.ID != snapshot.BootID {
		b = b.next(snapshot, decision)
	}
	b.Reboot = b.Reboot.orFirst(decision.Record.RebootCounter)
	b.Shutdown = b.Shutdown.orFirst(decision.Record.ShutdownCounter)
	if b.Version != "" && b.Version == os.Wanted && os.Running != "" && os.Running != b.Version {
		b.Reason = apipb.BootReason_FALLBACK
	}
	return b
}

// next goes by the snapshot's record, which is still that of the boot before.
func (b boot) next(snapshot plan.Snapshot, decision plan.Decision) boot {
	before := snapshot.Record
	next := boot{
		ID:       snapshot.BootID,
		Reason:   apipb.BootReason_UNKNOWN,
		Reboot:   counter{}.orFirst(before.RebootCounter),
		Shutdown: counter{}.orFirst(before.ShutdownCounter),
	}
	if b.ID != "" {
		next.Restarts = b.Restarts + 1
	}
	os := osOf(decision.Status)
	switch {
	case len(decision.Record.EarlierBoots) == 0:
		next.Reason = apipb.BootReason_FIRST
	case isSwitching(os.State):
		next.Reason = apipb.BootReason_UPDATE
		next.Version = os.Wanted
	case decision.Record.OwnReboot:
		next.Reason = apipb.BootReason_REBOOT_COMMAND
	case before.BootID != snapshot.BootID && wasReadyForPowerOff(before):
		next.Reason = apipb.BootReason_POWER_OFF_COMMAND
	}
	return next
}

// isSwitching reports whether the update is between its activation and its end.
func isSwitching(state ds.UpdateState) bool {
	return slices.Contains([]ds.UpdateState{ds.UpdateActivated, ds.UpdateOnTrial, ds.UpdateRollingBack}, state)
}

func wasReadyForPowerOff(record model.Record) bool {
	ready := []model.State{model.Drained, model.Leaving, model.Acting, model.Acted}
	return record.Op != nil && slices.Contains(ready, record.Op.State) && request.Set(record.Requests).StaysDown()
}

func osOf(status ds.DrainStatus) ds.OS { return *cmp.Or(status.OS, &ds.OS{}) }
