package update

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type commandFails struct {
	rule.Condition
	round int
}

// runOnce is open once the command has succeeded in this state. A failure is final, unless the updater is busy or someone
// else has killed the command: the host may be going down, which is no fault of the update. It then tries for actions.updateTimeout.
func (m *Machine) runOnce(q *rule.Queue, run model.Run, whileRunning rule.Verdict) (rule.Verdict, error) {
	v := rule.Open()
	if !m.can(run.Command) {
		return v, nil
	}
	attempt := q.RunToSuccess(run, m.round(), rule.NoRetry)
	switch {
	case attempt.Succeeded():
		return v, nil
	case !attempt.Failed():
		return whileRunning, nil
	case !attempt.Signalled && !attempt.Transient:
		return rule.Verdict{}, errors.New(attempt.Err)
	}
	limit := m.Config.UpdateTimeout
	timeIsUp := m.Clock.Lasted(commandFails{round: m.Update.Round}, limit)
	if timeIsUp && !attempt.Running {
		return rule.Verdict{}, fmt.Errorf("after tries for %s: %s", phrase.Duration(limit), attempt.Err)
	}
	q.RunToSuccess(run, m.round(), time.Minute)
	v.Wait(action(run.Command), ds.ReasonActionFailed, attempt.Err, "it is tried again by itself, for up to "+phrase.Duration(limit)+"; check the updater")
	return v, nil
}

// disarm makes the running slot the next to boot again, once the other is not wanted, or not yet.
// Where that cannot be done, it warns. Its verdict has only warnings.
func (m *Machine) disarm() rule.Verdict {
	u := &m.Update
	v := rule.Open()
	if !m.isWronglyArmed() {
		return v
	}
	risk := "any boot may start " + u.Other.Version
	if !m.can(model.RunDeactivate) {
		v.Warn(action(model.RunActivate), ds.ReasonStillActivated, risk+", which would then be on trial",
			"set actions.deactivateUpdate, or make the running version the next to boot by hand")
		return v
	}
	if m.isInstalling() { // it may yet activate the slot
		return v
	}
	attempt := m.Queue.RunToSuccess(command(model.RunDeactivate, u.Other.Release), strconv.Itoa(u.ArmedIn), time.Minute)
	switch {
	case attempt.Succeeded():
		u.ArmedIn = 0
		m.Clock.WakeSoon() // for a staging or an activation that waits
	case attempt.Failed():
		v.Warn(action(model.RunDeactivate), ds.ReasonStillActivated, risk+": "+attempt.Err, "it is tried again by itself; correct actions.deactivateUpdate")
	}
	return v
}

func (m *Machine) isWronglyArmed() bool {
	u := m.Update
	if u.ArmedIn == 0 || u.Identity != model.IdentityRead || m.Irrevocable {
		return false
	}
	if u.State == model.UpdateStaged && !m.can(model.RunActivate) { // nothing would activate it again
		return !m.can(model.RunDeactivate) && !m.Wish.MayActivate()
	}
	return u.State == model.UpdateResting || u.State == model.UpdateDownloading || u.State == model.UpdateStaged
}

func (m *Machine) mustDisarm() bool { return m.isWronglyArmed() && m.can(model.RunDeactivate) }

// awaitDisarming keeps a staging or an activation from being undone. A deactivation that fails holds nothing up.
func (m *Machine) awaitDisarming() rule.Verdict {
	last := m.last(model.RunDeactivate)
	if last.Running || m.mustDisarm() && !last.Failed() || m.Queue.Starts(model.Run{Command: model.RunDeactivate}) {
		return working(model.RunDeactivate, "undoing an earlier activation")
	}
	return rule.Open()
}

// markBootGood tells the bootloader that this boot has worked. A bootloader that counts tries
// would otherwise leave this slot, perhaps for none. Its verdict has only warnings.
func (m *Machine) markBootGood() rule.Verdict {
	v := rule.Open()
	mayBeUnexpected := !m.Compared && m.can(model.RunOSVersion) && !m.Memory.hasRead && !m.reading.Failed()
	if !m.lacksGoodMark() || mayNeedFallback(m.Update) || mayBeUnexpected {
		return v
	}
	// A record from the middle of an update may have been set back past its end, and past the next one into this slot.
	if !m.Compared && m.Wish.Version != "" && !m.Recorded().IsOpen() {
		return v
	}
	attempt := m.Queue.RunToSuccess(model.Run{Command: model.RunMarkGood}, "", time.Minute)
	if attempt.Succeeded() {
		m.Memory.markedGood = true
		m.Clock.WakeSoon() // for a staging that waits
	}
	if attempt.Failed() {
		v.Warn(action(model.RunMarkGood), ds.ReasonActionFailed, "the next boot may leave this version: "+attempt.Err, "it is tried again by itself; check the updater")
	}
	return v
}

func (m *Machine) lacksGoodMark() bool { return m.can(model.RunMarkGood) && !m.Memory.markedGood }

// mayNeedFallback reports whether the node may be better off on the other slot: the
// one that runs has yet to pass, or has failed while the other is known to be whole.
func mayNeedFallback(u model.Update) bool {
	hasYetToPass := AwaitsIdentity(u) || u.Identity == model.IdentityGuessed || isTrial(u) || u.Running.Unexpected
	return hasYetToPass || !u.Running.IsSound() && u.Running.Verdict != model.SlotAccepted && u.Other.IsSound()
}

func (m *Machine) round() string { return strconv.Itoa(m.Update.Round) }

func (m *Machine) last(command model.HostCommand) model.Attempt {
	return m.Attempts[model.Run{Command: command}.Key()]
}

// isInstalling reports whether a command runs that reads the image and may write the other slot.
func (m *Machine) isInstalling() bool {
	return m.last(model.RunStage).Running || m.last(model.RunActivate).Running
}

func command(command model.HostCommand, release model.Release) model.Run {
	return model.Run{Command: command, Operation: ds.Update, OSVersion: release.Version}
}

func action(command model.HostCommand) rule.Subject {
	return rule.Named(ds.KindAction, string(command))
}

func working(command model.HostCommand, message string) rule.Verdict {
	return rule.Working(action(command), ds.ReasonActionRunning, message)
}
