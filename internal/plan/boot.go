package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// keptBoots is how many earlier boot IDs the record keeps.
const keptBoots = 16

// justBooted is the uptime below which an agent without a record takes its start for a boot.
const justBooted = 10 * time.Minute

// noticeBoot ends the operation and its requests if the host has booted. recordLost says that the disk has not kept the record.
func (m *machine) noticeBoot(recordLost bool) {
	record := m.record
	if record.BootID == m.in.BootID {
		return
	}
	if record.BootID != "" {
		record.EarlierBoots = lastOf(append(record.EarlierBoots, record.BootID), keptBoots)
	}
	record.BootID = m.in.BootID
	record.FirstSeenUptime = m.now.Up
	if m.in.Record.BootID == m.in.BootID { // the copy has come later than the boot
		record.FirstSeenUptime = m.in.Record.FirstSeenUptime
	}
	record.Interrupted = false
	record.OwnReboot = m.wasRebooting()
	m.ledger.NodeUnread = len(record.EarlierBoots) > 0 || m.now.Up < justBooted
	m.booted = true
	afterShutdown := m.isIn(model.Acting, model.Acted) && record.Op.Kind == ds.Shutdown
	boot := update.Boot{Uptime: record.FirstSeenUptime, Load: m.loadAfterBoot(), AfterShutdown: afterShutdown, RecordLost: recordLost}
	switch {
	case m.staysOut() && m.accepts(bootedWhileOut):
		m.fire(bootedWhileOut, activity{})
	case record.Op != nil:
		m.fire(booted, activity{})
	}
	m.updater.Update = update.AfterBoot(m.update(), boot)
	m.ledger.NoteBoot(record.OwnReboot)
}

// dateReboots gives each reboot that was noted without a clock the latest time that it can have had, once the clock is set.
func (m *machine) dateReboots() {
	for i, at := range m.record.Reboots {
		if m.now.ClockIsSet() && !(model.Time{Wall: at}).ClockIsSet() {
			m.record.Reboots[i] = m.now.BootedAt().UTC()
		}
	}
}

// wasRebooting reports whether the state from before the boot was waiting for a reboot.
func (m *machine) wasRebooting() bool {
	if m.isIn(model.Hurrying) {
		return m.record.Op.RebootStarted
	}
	return m.hasBegun() && m.mayBeActing() && m.requests().Demand().Restarts
}

// loadAfterBoot goes by the state from before the boot. A node that has begun to stop with its site
// counts as empty, however far that had come: its guests have ended with the power, and its peers are no better off.
func (m *machine) loadAfterBoot() model.Load {
	op := m.record.Op
	if !m.hasBegun() || !op.Cordoned {
		return model.LoadAtWork
	}
	wasDrained := (m.isIn(model.Preparing) || m.traits().drainIsOver) && op.Skipped == "" && !m.isIn(model.Skipping)
	if wasDrained || op.StoppedWithSite || op.BeganWithSite {
		return model.LoadEmpty
	}
	return model.LoadCordoned
}

func lastOf[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }
