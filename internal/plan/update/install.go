package update

import (
	"fmt"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file has the states before the boot.

func (m *Machine) resting() (rule.Verdict, trigger) {
	u, wish := &m.Update, m.Wish.Release()
	preparing := working(model.RunStage, "preparing the update to "+wish.Version)
	runsIt := u.Running.Actual().Matches(wish)
	switch {
	case u.Running.Verdict == model.SlotOverdue && m.health().IsOpen():
		return m.tryAgain()
	case wish.Version == "":
		return rule.Open(), stay
	case m.reading.Failed() && !m.reading.Transient:
		v := rule.Open()
		v.Block(action(model.RunOSVersion), ds.ReasonActionFailed, "the running version is unknown: "+m.reading.Err, "correct actions.osVersion")
		return v, stay
	case u.Identity != model.IdentityRead || !m.reading.Succeeded():
		return preparing, stay
	case u.Running.Unexpected:
		return awaitingCopy(), stay
	case runsIt && u.Running.IsSound():
		u.Try++
		m.report(u.Running.Actual(), model.ReleaseAlreadyRuns, "", "")
		return preparing, abandoned
	case m.Wish.Held || m.awaitInsistence().IsClosed():
		return rule.Open(), stay
	case runsIt && u.Other.IsSound():
		return m.tryAgain()
	case !m.can(model.RunStage) && !m.can(model.RunActivate):
		return m.fail(ds.ReasonUpdateFailed, "neither actions.stageUpdate nor actions.activateUpdate is configured")
	}
	u.Try++
	u.Wanted = wish
	return preparing, wished
}

func awaitingCopy() rule.Verdict {
	return rule.Waiting(rule.API(), ds.ReasonReadFailed, "the record does not know the version that runs, which may be on trial",
		"restore the API, which has the record's copy")
}

// fail gives the wish up.
func (m *Machine) fail(reason ds.Reason, cause string) (rule.Verdict, trigger) {
	m.report(m.Wish.Release(), model.ReleaseFailed, reason, cause)
	return rule.Open(), abandoned
}

func (m *Machine) isWithdrawn() bool { return m.Wish.Release() != m.Update.Wanted }

// downloading ends by noting all that the staging may do to the other slot, before it does any of it.
func (m *Machine) downloading() (rule.Verdict, trigger) {
	u := &m.Update
	if m.isWithdrawn() || m.Wish.Held || u.Running.Unexpected {
		return rule.Open(), abandoned
	}
	if v := m.Mistake; !v.IsOpen() {
		return v, stay
	}
	if v, t := m.download(); !v.IsOpen() || t != stay {
		return v, t
	}
	if v := rule.All(m.awaitDisarming(), m.Writable); !v.IsOpen() {
		return v, stay
	}
	u.Other = model.Slot{Release: u.Wanted, Name: u.Other.Name, Verdict: model.SlotPartial}
	if m.can(model.RunStage) && m.can(model.RunDeactivate) { // many updaters activate as they stage
		u.ArmedIn = u.Round
	}
	return rule.Open(), downloaded
}

func (m *Machine) staging() (rule.Verdict, trigger) {
	u := &m.Update
	if m.isWithdrawn() {
		return rule.Open(), abandoned
	}
	whileRunning := working(model.RunStage, "staging "+u.Wanted.Version+" while the node works")
	if v, t := m.download(); !v.IsOpen() || t != stay {
		return v, t
	}
	if hasBegun := m.last(model.RunStage).Version == m.round(); !hasBegun {
		if v := m.mayWriteSlot(); !v.IsOpen() {
			return v, stay
		}
	}
	v, err := m.runOnce(m.Queue, m.installation(model.RunStage), whileRunning)
	switch {
	case err != nil:
		return m.fail(ds.ReasonUpdateFailed, "staging has failed: "+err.Error())
	case !v.IsOpen():
		return v, stay
	}
	u.Other.Verdict = model.SlotUntried
	if !m.can(model.RunActivate) {
		u.ArmedIn = u.Round
	}
	return v, staged
}

// mayWriteSlot is open once a boot into the other slot would find its trial on record. Staging also makes that slot
// unbootable while it writes, so a power cut would leave none to start unless this one is marked good. A mark that fails holds nothing up.
func (m *Machine) mayWriteSlot() rule.Verdict {
	switch {
	case m.Update.Round != m.firstRound:
		m.Clock.WakeSoon()
		return working(model.RunStage, "recording the update to "+m.Update.Wanted.Version)
	case m.lacksGoodMark() && !m.last(model.RunMarkGood).Failed():
		return working(model.RunMarkGood, "marking this boot good, before the other slot is written")
	}
	return rule.All(m.Mistake, m.Writable, m.Recorded())
}

func (m *Machine) installation(name model.HostCommand) model.Run {
	run := command(name, m.Update.Wanted)
	if m.Wish.Image.IsNamed() {
		run.ImagePath = m.Memory.imagePath
	}
	return run
}

// awaitingBoot is the handler of the three states in which the operation leads.
func (m *Machine) awaitingBoot() (rule.Verdict, trigger) {
	switch {
	case m.isWithdrawn():
		if m.can(model.RunDeactivate) { // the updater may have more to take back than the activation
			m.Update.ArmedIn = m.Update.Round
		}
		return rule.Open(), abandoned
	case IsActivated(m.Update) && !m.Wish.MayActivate():
		return rule.Open(), deferred
	}
	_, t := m.download() // ahead of the drain; Activate waits for it
	return rule.Open(), t
}

// Activate is for the operation to call once the node is drained. It is open once the wanted release will be booted next.
func (m *Machine) Activate(q *rule.Queue) (rule.Verdict, error) {
	u := &m.Update
	if u.State == model.UpdateActivated {
		return rule.Open(), nil
	}
	if v := m.awaitDisarming(); !v.IsOpen() {
		return v, nil
	}
	if m.WantedDownload() != "" {
		return m.downloadVerdict(m.Attempts[model.FetchImage{}.Key()]), nil
	}
	if u.State == model.UpdateStaged {
		m.fire(drained)
		u.ArmedIn = u.Round
	}
	v, err := m.runOnce(q, m.installation(model.RunActivate), working(model.RunActivate, "activating "+u.Wanted.Version))
	if err != nil {
		return v, fmt.Errorf("activating %s has failed: %w", u.Wanted.Version, err)
	}
	if v.IsOpen() {
		m.fire(activated)
	}
	return v, nil
}

// awaitInsistence is closed while staging the wish could cost a visit, and nobody may be watching. On a stranded node
// with two slots it would overwrite the last good version. And a server's data cannot go back across a minor version.
func (m *Machine) awaitInsistence() rule.Verdict {
	u, wish := m.Update, m.Wish.Release()
	v := rule.Open()
	const remedy = "to stage it all the same, raise retry_update.counter, or order it with zedkube update"
	mayHaveLastGood := u.Other.IsSound() || u.Other.Verdict == model.SlotPartial
	switch {
	case u.State != model.UpdateResting || wish.Version == "" || m.Wish.Insists:
	case couldNotLeave(u.Running) && mayHaveLastGood:
		v.Block(action(model.RunStage), ds.ReasonRollbackFailed, wish.Version+" is not staged, since that may overwrite the last good version", remedy)
	case u.Other.Actual().Version == wish.Version && u.Running.Actual().Version != wish.Version && stepBack(u) != "":
		v.Block(action(model.RunStage), ds.ReasonVersionConflict, wish.Version+" is not staged, since a server's data cannot go back "+stepBack(u), "name a later version; "+remedy)
	}
	return v
}
