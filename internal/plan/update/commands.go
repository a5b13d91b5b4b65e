package update

import (
	"errors"
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Updater runs the host's commands for the update and the trial in the record.
type Updater struct {
	Record   *model.Record
	Memory   *Memory
	Config   model.Config
	Clock    *rule.Clock
	Queue    *rule.Queue
	Attempts model.Attempts
	Download model.Download
	Node     Node
	// Recorded is closed while the record cannot be written.
	Recorded rule.Verdict
	// Irrevocable is set when something has started that cannot be called back.
	Irrevocable bool
}

// Memory is what is learnt anew by each run of the agent.
type Memory struct {
	// Running is the version that runs, or "" until it has been read.
	Running    string
	markedGood bool
	// verified is the ID of the last FetchImage step that has succeeded.
	verified string
}

// Node is what a trial needs to know of the node.
type Node interface {
	// Health is open once the node is ready in this boot, and the afterBoot hook has succeeded. It runs the hook.
	Health() rule.Verdict
	// AfterBootFails reports whether the last try of that hook has failed.
	AfterBootFails() bool
	// MayBeAtWork reports whether a reboot could interrupt a VM or a pod.
	MayBeAtWork() bool
	// HasJoined reports whether the cluster shows the node in this boot.
	HasJoined() bool
	// Inhibitors is closed while another program inhibits a reboot.
	Inhibitors(remedy string) rule.Verdict
	// MayReboot is open once a rollback's reboot has nothing to wait for.
	MayReboot() rule.Verdict
	// IsGoingDown reports whether the agent is about to reboot or power off for another reason.
	IsGoingDown() bool
}

// Progress is what the update waits for, apart from a drain.
type Progress struct {
	// Trial has blockers while SuspendsOperations is true, and Staging while IsStaging is.
	Trial, Staging rule.Verdict
	// Deferred is what keeps the update from being staged until someone acts.
	Deferred rule.Verdict
	Warnings rule.Verdict
}

// Advance does what needs no drain.
func (up Updater) Advance() Progress {
	reading := up.readVersion()
	p := Progress{Trial: up.advanceTrial(reading), Staging: rule.Open(), Warnings: rule.Open()}
	up.checkStillRunning()
	up.noteRescue()
	p.Warnings.Add(up.undoActivation())
	if IsStaging(up.Record.Update) {
		p.Staging = up.advanceStaging(reading)
	} else if !up.Record.Trial.VersionUnread {
		up.download() // ahead of the drain; Activate waits for it
	}
	p.Warnings.Add(up.markBootGood()) // after the staging, which may call for it
	if reading.Failed() && (isVersionUnknown(up.Record.Trial) || up.Record.Update.State == model.UpdateNew) {
		p.Warnings.Warn(action(model.RunOSVersion), ds.ReasonActionFailed, "the running version is unknown: "+reading.Err, "correct actions.osVersion")
	}
	p.Deferred = up.keepLastGood()
	up.removeImages()
	return p
}

// Activate is open once the update will be booted next.
func (up Updater) Activate() (rule.Verdict, error) {
	u, t := &up.Record.Update, &up.Record.Trial
	if u.State == model.UpdateActivated {
		return rule.Open(), nil
	}
	if up.isDisarming() {
		return working(model.RunDeactivate, "undoing an earlier activation"), nil
	}
	if up.wantedDownload() != "" {
		return up.downloadVerdict(up.Attempts[model.FetchImage{}.Key()]), nil
	}
	fire(u, activationStarts)
	fireTrial(t, armed)
	v, err := up.install(model.RunActivate, working(model.RunActivate, "activating "+u.Version))
	if err != nil {
		return rule.Verdict{}, fmt.Errorf("activating %s has failed: %w", u.Version, err)
	}
	if v.IsOpen() {
		fire(u, activated)
	}
	return v, nil
}

// install runs the command that stages or activates, if one is configured. It returns as runOnce does.
func (up Updater) install(command model.HostCommand, whileRunning rule.Verdict) (rule.Verdict, error) {
	if !up.Config.Commands[command] {
		return rule.Open(), nil
	}
	u := up.Record.Update
	v, err := up.runOnce(model.Run{Command: command, Operation: ds.Update, OSVersion: u.Version, ImagePath: u.ImagePath}, up.round(), whileRunning)
	if err == nil && v.IsOpen() {
		noteLastGoodOverwritten(&up.Record.Trial)
	}
	return v, err
}

type commandFails struct {
	rule.Condition
	command model.HostCommand
	stepID  string
}

// runOnce is open once the command has succeeded. A failure is final, unless the updater is busy or someone else has
// killed the command: the host may be going down, which is no fault of the update. It then tries for actions.updateTimeout.
func (up Updater) runOnce(run model.Run, stepID string, whileRunning rule.Verdict) (rule.Verdict, error) {
	v := rule.Open()
	attempt := up.Queue.RunToSuccess(run, stepID, rule.NoRetry)
	switch {
	case attempt.Succeeded():
		return v, nil
	case !attempt.Failed():
		return whileRunning, nil
	case !attempt.Signalled && !attempt.Transient:
		return rule.Verdict{}, errors.New(attempt.Err)
	}
	limit := up.Config.UpdateTimeout
	timeIsUp := up.Clock.Lasted(commandFails{command: run.Command, stepID: stepID}, limit)
	if timeIsUp && !attempt.Running {
		return rule.Verdict{}, fmt.Errorf("after tries for %s: %s", phrase.Duration(limit), attempt.Err)
	}
	up.Queue.RunToSuccess(run, stepID, time.Minute)
	v.Wait(action(run.Command), ds.ReasonActionFailed, attempt.Err, "it is tried again by itself, for up to "+phrase.Duration(limit)+"; check the updater")
	return v, nil
}

// round tells the steps of this try from those of an earlier one.
func (up Updater) round() string { return fmt.Sprint(up.Record.Update.Round) }

// isRunning reports whether one of the commands runs now.
func (up Updater) isRunning(commands ...model.HostCommand) bool {
	for _, command := range commands {
		if up.Attempts[model.Run{Command: command}.Key()].Running {
			return true
		}
	}
	return false
}

func action(command model.HostCommand) rule.Subject {
	return rule.Named(ds.KindAction, string(command))
}

func working(command model.HostCommand, message string) rule.Verdict {
	return rule.Working(action(command), ds.ReasonActionRunning, message)
}
