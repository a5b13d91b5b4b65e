package update

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/step"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Updater runs the host's commands for the update in the record.
type Updater struct {
	Record *model.Record
	Config model.Config
	Clock  *timer.Clock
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
		fire(u, alreadyRunning)
	case u.HaltedBy.Node != "":
	case !up.Config.Commands[model.RunStage] && !up.Config.Commands[model.RunActivate]:
		up.fail("neither actions.stageUpdate nor actions.activateUpdate is configured")
	default:
		fire(u, stagingStarts)
	}
	return versionWarning(attempt)
}

func (up Updater) stage() {
	done, err := up.install(model.RunStage)
	switch {
	case err != nil:
		up.fail("staging has failed: " + err.Error())
	case done:
		fire(&up.Record.Update, staged)
	}
}

// Activate is open once the update will be booted next.
func (up Updater) Activate() (verdict.Verdict, error) {
	u := &up.Record.Update
	if u.State == model.UpdateActivated {
		return verdict.Open(), nil
	}
	fire(u, activationStarts)
	done, err := up.install(model.RunActivate)
	if err != nil {
		return verdict.Verdict{}, fmt.Errorf("activating %s has failed: %w", u.Version, err)
	}
	if !done {
		return verdict.Working(verdict.Named(ds.KindAction, string(model.RunActivate)), ds.ReasonActionRunning, "activating "+u.Version), nil
	}
	fire(u, activated)
	return verdict.Open(), nil
}

// install runs the command that stages or activates, if one is configured. A
// failure is final, unless someone else has killed the command: the host may be
// going down, which is no fault of the update.
func (up Updater) install(command model.HostCommand) (done bool, err error) {
	if !up.Config.Commands[command] {
		return true, nil
	}
	attempt := up.run(command, "", step.NoRetry)
	switch {
	case attempt.Signalled:
		up.run(command, "", time.Minute)
	case attempt.Failed():
		return false, errors.New(attempt.Err)
	}
	return attempt.Succeeded(), nil
}

func (up Updater) checkAfterBoot() verdict.Verdict {
	u := &up.Record.Update
	attempt := up.readVersion("after")
	if attempt.Failed() && up.Clock.Passed(up.Record.FirstSeenUptime+up.Config.StallTimeout) {
		u.Booted = false
		up.fail("the version that runs after the boot is unknown: " + attempt.Err)
		return verdict.Open()
	}
	if !attempt.Succeeded() {
		return versionWarning(attempt)
	}
	u.Booted = false
	running := strings.TrimSpace(attempt.Output)
	switch {
	case running == u.Version:
		fire(u, bootedIntoIt)
		u.Installed = true
	case u.State == model.UpdateActivating:
		fire(u, activationCutShort)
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
func (up Updater) run(command model.HostCommand, when string, maxBackoff time.Duration) model.Attempt {
	u := up.Record.Update
	return up.Queue.RunToSuccess(model.Run{Command: command, Operation: ds.Update, OSVersion: u.Version}, fmt.Sprint(when, u.Round), maxBackoff)
}
