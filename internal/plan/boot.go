package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/update"
)

// keptBoots is how many earlier boot IDs the record keeps.
const keptBoots = 16

// justBooted is the uptime below which an agent without a record takes its start for a boot.
const justBooted = 10 * time.Minute

// noticeBoot ends the operation and its requests if the host has booted.
func (m *machine) noticeBoot() {
	record := m.record
	if record.BootID == m.in.BootID {
		return
	}
	if record.BootID != "" {
		record.EarlierBoots = lastOf(append(record.EarlierBoots, record.BootID), keptBoots)
	}
	record.BootID = m.in.BootID
	record.FirstSeenUptime = m.now.Up
	record.Interrupted = false
	record.NodeUnread = len(record.EarlierBoots) > 0 || m.now.Up < justBooted
	m.booted = true
	record.OwnReboot = m.wasRebooting()
	wasCordoned := m.hasBegun() && record.Op.Cordoned
	wasDrained := wasCordoned && m.wasDrained()
	deadlines := m.deadlinesThatOutlastBoot()
	if m.staysOut() && m.accepts(bootedWhileOut) {
		m.fire(bootedWhileOut, activity{})
	} else {
		m.fire(booted, activity{})
	}
	update.NoteBoot(record, wasCordoned, wasDrained)
	request.SpendOnBoot(record, deadlines)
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
	return m.hasBegun() && m.mayBeActing() && m.requests().Restarts()
}

// wasDrained reports whether the state from before the boot had the node empty.
func (m *machine) wasDrained() bool {
	isPastDrain := m.isIn(model.Preparing) || m.traits().drainIsOver
	return isPastDrain && m.record.Op.Skipped == "" && !m.isIn(model.Hurrying, model.Skipping)
}

func lastOf[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }
