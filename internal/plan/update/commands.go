package update

import (
	"fmt"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/step"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Updater runs the host's commands for the update in the record.
type Updater struct {
	Record *model.Record
	Config model.Config
	Now    model.Time
	Queue  *step.Queue
}

// Advance does what needs no drain. Its verdict has only warnings.
func (up Updater) Advance() verdict.Verdict {
	u := &up.Record.Update
	v := verdict.Open()
	switch {
	case u.Booted:
		v = up.checkAfterBoot()
	case u.State == model.UpdateNew:
		v = up.checkBeforeStaging()
	}
	if u.State == model.UpdateStaging {
		up.stage()
	}
	return v
}

func (up Updater) checkBeforeStaging() verdict.Verdict {
	u := &up.Record.Update
	attempt := up.readVersion("before")
	switch {
	case !attempt.Succeeded():
	case strings.TrimSpace(attempt.Output) == u.Version:
		u.State = model.UpdateDone
	case !up.Config.Commands[model.RunStage] && !up.Config.Commands[model.RunActivate]:
		up.fail("neither actions.stageUpdate nor actions.activateUpdate is configured")
	default:
		u.State = model.UpdateStaging
	}
	return versionWarning(attempt)
}

func (up Updater) stage() {
	u := &up.Record.Update
	if !up.Config.Commands[model.RunStage] {
		u.State = model.UpdateStaged
		return
	}
	attempt := up.run(model.RunStage, "", step.NoRetry)
	switch {
	case attempt.Succeeded():
		u.State = model.UpdateStaged
	case attempt.Signalled: // the host may be going down, which is no fault of the update
		up.run(model.RunStage, "", time.Minute)
	case attempt.Failed():
		up.fail("staging has failed: " + attempt.Err)
	}
}

// Activate is open once the update will be booted next. If that has failed, it returns the cause.
func (up Updater) Activate() (v verdict.Verdict, failure string) {
	u := &up.Record.Update
	if u.State == model.UpdateActivated || !up.Config.Commands[model.RunActivate] {
		u.State = model.UpdateActivated
		return verdict.Open(), ""
	}
	u.State = model.UpdateActivating
	attempt := up.run(model.RunActivate, "", step.NoRetry)
	switch {
	case attempt.Succeeded():
		u.State = model.UpdateActivated
		return verdict.Open(), ""
	case attempt.Failed():
		return verdict.Verdict{}, "activating " + u.Version + " has failed: " + attempt.Err
	}
	return verdict.Working(verdict.Named(ds.KindAction, string(model.RunActivate)), ds.ReasonActionRunning, "activating "+u.Version), ""
}

func (up Updater) checkAfterBoot() verdict.Verdict {
	u := &up.Record.Update
	attempt := up.readVersion("after")
	if !attempt.Succeeded() {
		return versionWarning(attempt)
	}
	u.Booted = false
	running := strings.TrimSpace(attempt.Output)
	switch {
	case running == u.Version:
		u.State = model.UpdateDone
	case u.State == model.UpdateActivating: // the power went before the activation had ended
		u.State = model.UpdateStaged
		u.Round++
	default:
		up.fail(fmt.Sprintf("the node has come back on %q", running))
	}
	return verdict.Open()
}

func (up Updater) readVersion(when string) model.Attempt {
	return up.run(model.RunOSVersion, when, 5*time.Minute)
}

func versionWarning(attempt model.Attempt) verdict.Verdict {
	v := verdict.Open()
	if attempt.Failed() {
		v.Warn(verdict.Named(ds.KindAction, string(model.RunOSVersion)), ds.ReasonActionFailed,
			"the running version is unknown: "+attempt.Err, "correct actions.osVersion")
	}
	return v
}

// run runs a command once for each round of the update, and each value of when.
func (up Updater) run(command model.HostCommand, when string, lastRetry time.Duration) model.Attempt {
	u := up.Record.Update
	return up.Queue.Once(model.Run{Command: command, Operation: ds.Update, OSVersion: u.Version}, fmt.Sprint(when, u.Round), lastRetry)
}
