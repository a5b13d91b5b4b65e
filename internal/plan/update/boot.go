package update

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file finds out which slot has booted, and what follows from that.

// maxBoots is how often a node may boot into a release without passing or rolling back.
// Each boot starts the time limit again, so a release that keeps crashing would never reach it.
const maxBoots = 3

// Boot is how the host has gone down and come up again.
type Boot struct {
	Uptime time.Duration // at which it was first seen
	Load   model.Load
	// AfterShutdown is set if the agent had powered the node off, which says nothing against the release.
	AfterShutdown bool
	RecordLost    bool
}

// AfterBoot returns the update as it stands until the slot that has booted is known.
func AfterBoot(u model.Update, boot Boot) model.Update {
	trial := model.Trial{Load: boot.Load, Boots: u.Trial.Boots, Since: boot.Uptime, RecordLost: boot.RecordLost}
	if WantsCordon(u) && BarsReturnToWork(u) {
		trial.Load = max(trial.Load, u.Trial.Load, model.LoadCordoned)
	}
	if !boot.AfterShutdown {
		trial.Boots++
	}
	u.Trial = trial
	u.Identity = model.IdentityUnread
	u.SuspectSentinels = nil // the boot has answered them
	return u
}

// readVersion reads the running version once in each run of the agent, and again before each wish is taken up.
func (m *Machine) readVersion() {
	u := m.Update
	run := command(model.RunOSVersion, m.Wish.Release())
	switch {
	case AwaitsIdentity(u), u.Identity == model.IdentityGuessed:
		m.reading = m.Queue.RunToSuccess(run, "after the boot", time.Minute)
	case u.State == model.UpdateResting && m.Wish.Version != "":
		m.reading = m.Queue.RunToSuccess(run, fmt.Sprint("before try ", u.Try, " at ", m.Wish.Release()), 5*time.Minute)
	case !m.Memory.hasRead && m.can(model.RunOSVersion):
		m.reading = m.Queue.RunToSuccess(run, "at the start", time.Hour)
	}
	if m.reading.Succeeded() {
		m.Memory.reported = strings.TrimSpace(m.reading.Output)
	}
}

func (m *Machine) unreadableVersion() rule.Verdict {
	v := rule.Open()
	if m.reading.Failed() && (m.Wish.Version != "" || mayNeedFallback(m.Update)) {
		v.Warn(action(model.RunOSVersion), ds.ReasonActionFailed, "the running version is unknown: "+m.reading.Err, "correct actions.osVersion")
	}
	return v
}

// identify takes the reading in. It is closed while the machine must wait for one.
func (m *Machine) identify() rule.Verdict {
	u := &m.Update
	read := model.Slot{Release: model.Release{Version: m.Memory.reported}, Name: m.reading.Slot, Reported: m.Memory.reported}
	switch {
	case m.reading.Succeeded() && u.Identity == model.IdentityRead:
		if !isTrial(*u) {
			u.Running = reconciled(u.Running, read)
		}
	case m.reading.Succeeded() && u.Identity == model.IdentityUnread:
		m.noteBootedSlot(read)
	case m.reading.Succeeded() && !IsRollingBack(*u): // a rollback that has begun on the guess ends first
		u.Trial.Since = m.now()
		if !BarsReturnToWork(*u) { // it may have gone to work meanwhile
			u.Trial.Load = model.LoadAtWork
		}
		m.noteBootedSlot(read)
	case !AwaitsIdentity(*u):
		return rule.Open()
	case m.reading.Failed() && !m.reading.Transient && m.Clock.Passed(u.Trial.Since+rule.LimitsOf(m.Config).VersionRead):
		m.guess("the version that runs after the boot is unknown: " + m.reading.Err)
		return rule.Open()
	default:
		return working(model.RunOSVersion, "reading the version that runs now")
	}
	m.Memory.hasRead = true
	return rule.Open()
}

// reconciled is the slot with what has been read from it. One that reports something else than before has been changed by other means.
func reconciled(slot, read model.Slot) model.Slot {
	if slot.Reported != "" && slot.Reported != read.Reported {
		read.Unexpected = true
		return read
	}
	if slot.Reported != "" && slot.Name != read.Name { // a record from before the names cannot tell which slot it was
		slot.Unexpected = true
	}
	slot.Version = cmp.Or(slot.Version, read.Version)
	slot.Name = read.Name
	slot.Reported = read.Reported
	return slot
}

func (m *Machine) noteBootedSlot(read model.Slot) {
	u := &m.Update
	u.Identity = model.IdentityRead
	m.Clock.WakeSoon() // for the reading before a staging
	isRunning, isOther := m.whichSlot(read)
	switch {
	case isRunning:
		u.Running = reconciled(u.Running, read)
		m.bootedSameSlot()
	case isOther:
		m.bootedOtherSlot(reconciled(u.Other, read), true)
	case IsActivated(*u): // the image is not what its name says, but it is a new one
		m.startTrial(model.Slot{Release: u.Wanted, Name: read.Name, Reported: read.Reported})
		m.fire(m.failTrial(model.ReleaseFailed, fmt.Sprintf("the node has come back on %q", read.Version)))
	default:
		read.Unexpected = true
		m.bootedOtherSlot(read, false)
	}
}

// whichSlot goes by the slot's name if the updater has names, and else by the version. That
// may be neither slot's. If it is that of both, the bootloader is taken to have done as it was told.
func (m *Machine) whichSlot(read model.Slot) (isRunning, isOther bool) {
	u := m.Update
	if read.Name != "" && u.Running.Name != "" {
		return read.Name == u.Running.Name, read.Name != u.Running.Name
	}
	reports := func(slot model.Slot) bool {
		return read.Reported == slot.Reported || slot.Reported == "" && read.Version == slot.Version
	}
	wasToSwitch := IsActivated(u) || u.State == model.UpdateDraining || u.State == model.UpdateRebooting
	mayHaveSwitched := wasToSwitch || u.ArmedIn != 0 && u.Other.Verdict == model.SlotUntried && !m.can(model.RunActivate)
	isOther = reports(u.Other) && (mayHaveSwitched || !reports(u.Running))
	return !isOther && (reports(u.Running) || u.Running.Version == ""), isOther
}

func (m *Machine) bootedSameSlot() {
	u := &m.Update
	switch {
	case u.State == model.UpdateDraining, u.State == model.UpdateRebooting:
		m.fire(m.strand("the node has come back on " + u.Running.Version + " again"))
	case u.State == model.UpdateRollingBack && u.Trial.Boots > 2*maxBoots:
		m.fire(m.strand("the node keeps booting before the rollback has ended"))
	case u.State == model.UpdateRollingBack:
	case IsOnTrial(*u) && u.Trial.Boots > maxBoots:
		m.fire(m.failTrial(model.ReleaseFailed, fmt.Sprintf("the node has booted %d times without passing its trial", u.Trial.Boots)))
	case IsOnTrial(*u):
		m.fire(trialDue)
	case u.State == model.UpdateActivated:
		u.Other.Verdict = model.SlotFailed
		u.Other.Cause = fmt.Sprintf("the node has come back on %q", u.Running.Version)
		m.report(u.Wanted, model.ReleaseFailed, ds.ReasonUpdateFailed, u.Other.Cause)
		m.expectToBootAgain()
		m.fire(abandoned)
	case u.State != model.UpdateResting: // some updaters discard at a boot what is staged
		m.Queue.Announce(model.NormalEvent("UpdateRestaged", "the node has booted, and does not run "+u.Wanted.Version+", so that is staged again"))
		m.fire(abandoned)
	}
}

// expectToBootAgain has a slot deactivated that the bootloader has passed over by itself, since it may still be first in the boot order.
func (m *Machine) expectToBootAgain() {
	m.Update.ArmedIn = 0
	if m.can(model.RunDeactivate) {
		m.Update.ArmedIn = m.Update.Round
	}
}

// bootedOtherSlot follows a boot that has left the running slot. isKnown is false if it has come up on what neither slot was known to hold.
func (m *Machine) bootedOtherSlot(booted model.Slot, isKnown bool) {
	u := &m.Update
	left, wasOnTrial := u.Running, IsOnTrial(*u)
	switch {
	case u.Trial.RecordLost && !isTrial(*u) && (!isKnown || booted.IsSound()): // the host has been installed anew
		m.fire(bootedElsewhere)
		*u = model.Update{Running: model.Slot{Release: model.Release{Version: booted.Reported}, Name: booted.Name}, Identity: u.Identity, Round: u.Round, Try: u.Try}
		m.report(left.Release, model.ReleaseDisplaced, "", "")
		return
	case !isTrial(*u) && !u.Other.IsSound():
		m.startTrial(booted)
		m.report(left.Release, model.ReleaseDisplaced, "", "")
		return
	}

	u.Running, u.Other = booted, left
	u.Running.Unexpected = booted.Unexpected || left.IsSound()
	u.ArmedIn = 0
	if wasOnTrial { // the bootloader has gone back by itself
		u.Other.Cause = fmt.Sprintf("the node has come back on %q", booted.Version)
		m.report(left.Release, model.ReleaseFailed, ds.ReasonUpdateFailed, u.Other.Cause)
	}
	if !left.IsSound() && u.State != model.UpdateDraining && u.State != model.UpdateRebooting {
		m.expectToBootAgain()
	}
	switch {
	case !left.IsSound():
		u.Other.Verdict = model.SlotRolledBack
		m.report(left.Release, model.ReleaseRolledBack, ds.ReasonUpdateFailed,
			fmt.Sprintf("it has been rolled back, and the node runs %s again, because %s", booted.Version, u.Other.Cause))
		m.Queue.Announce(model.WarningEvent("RolledBack", "the node runs "+booted.Version+" again, in place of "+left.Version))
	case left.Verdict == model.SlotGood:
		event := model.ReleaseMovedOn
		if isKnown {
			event = model.ReleaseFellBack
		}
		m.report(left.Release, event, ds.ReasonUpdateFailed, fmt.Sprintf("it was confirmed, but the node now runs %q", booted.Version))
	}
	m.fire(bootedElsewhere)
}

func (m *Machine) startTrial(booted model.Slot) {
	u := &m.Update
	u.Running, u.Other = booted, u.Running
	u.Running.Verdict = model.SlotUntried
	u.Running.Cause = ""
	u.ArmedIn = 0
	u.Trial.Boots = 1
	m.fire(trialDue)
	m.report(u.Running.Release, model.ReleaseTrialBegins, "", "")
	m.Queue.Announce(model.NormalEvent("TrialStarted", "the node runs "+booted.Version+" on trial"))
}

// guess takes an activated release for the one that runs, since the command worked before it was staged.
func (m *Machine) guess(cause string) {
	u := &m.Update
	u.Identity = model.IdentityGuessed
	if u.State == model.UpdateActivated {
		m.startTrial(u.Other)
	}
	switch {
	case IsRollingBack(*u):
		m.fire(m.strand(cause))
	case IsOnTrial(*u):
		m.fire(m.failTrial(model.ReleaseFailed, cause))
	case u.State != model.UpdateResting:
		m.report(u.Wanted, model.ReleaseFailed, ds.ReasonUpdateFailed, cause)
		m.fire(abandoned)
	}
}
