// Package update is one state machine over the host's two slots. A release is downloaded and staged while the
// node works, and activated once the node is drained. After the boot it is on trial, and is then confirmed or rolled back.
//
// The machine knows nothing of requests. It is told a Wish, and tells what has come of a release in Results.
package update

import (
	"slices"
	"strconv"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Facts are all that the machine knows beside its own state.
type Facts struct {
	Config   model.Config
	Wish     model.Wish
	Attempts model.Attempts
	Download model.Download
	Node     Node
	// Restored is closed while a lost record may yet come back from the cluster. Nothing is known of the slots then.
	Restored rule.Verdict
	// Compared is set while the record is known not to be behind its copy.
	Compared bool
	// Writable is closed while the record cannot be written, and Recorded until its last change is in the cluster too.
	Writable rule.Verdict
	Recorded func() rule.Verdict
	// Mistake is closed while the configuration cannot be used.
	Mistake rule.Verdict
	// GoingDown is set while the agent is about to reboot or power off for another reason than a rollback.
	GoingDown bool
	// Irrevocable is set when something has started that cannot be called back.
	Irrevocable bool
}

// Node is what a trial needs to know of the node.
type Node interface {
	// Health is open once all is back that needs no uncordon, and the afterBoot hook has succeeded. It runs the hook.
	Health() rule.Verdict
	// IsReturning reports whether the node is on its way back to work, and IsIdle whether it has no operation at all.
	IsReturning() bool
	IsIdle() bool
	// HasVM reports whether a reboot would interrupt one.
	HasVM() bool
	// HasJoined reports whether the cluster shows the node in this boot, and IsAbsent whether it is known not to.
	HasJoined() bool
	IsAbsent() bool
	// Datastore is what the cluster shows of that in this boot.
	Datastore() model.Datastore
	// APIUnreachable reports whether no API server answers.
	APIUnreachable() bool
	// Inhibitors is closed while another program inhibits a reboot.
	Inhibitors(remedy string) rule.Verdict
	// MayReboot is open once a rollback's reboot has nothing to wait for.
	MayReboot() rule.Verdict
}

// Memory is what each run of the agent learns anew.
type Memory struct {
	// reported is the running version as it was read, and hasRead is set once the slots have been matched with it.
	reported   string
	hasRead    bool
	markedGood bool
	// verified is the last FetchImage step that has succeeded, and imagePath its file.
	verified, imagePath string
}

// Machine is the update during one decision. Update, Memory and Results are what it returns.
type Machine struct {
	Facts
	Update  model.Update
	Memory  Memory
	Results []model.ReleaseResult

	Clock *rule.Clock
	Queue *rule.Queue

	// reading is the last try at reading the running version, and firstRound the Round that the record on disk has.
	reading    model.Attempt
	firstRound int
}

// Progress is what the update waits for, apart from a drain.
type Progress struct {
	// Waiting has blockers while IsStaging or SuspendsOperations is true.
	Waiting rule.Verdict
	// Deferred is what keeps the wish from being staged until someone acts.
	Deferred rule.Verdict
	Warnings rule.Verdict
}

// Advance does all that needs no drain.
func (m *Machine) Advance() Progress {
	m.firstRound = m.Update.Round
	m.readVersion()
	p := Progress{Waiting: m.Restored, Deferred: rule.Open(), Warnings: m.unreadableVersion()}
	if !m.Restored.IsOpen() {
		return p
	}
	p.Waiting = m.identify()
	if m.Compared {
		m.Update.Running.Unexpected = false
	}
	if p.Waiting.IsOpen() {
		p.Waiting = m.run()
	}
	p.Deferred = m.awaitInsistence()
	p.Warnings.Add(rule.All(m.disarm(), m.markBootGood()))
	m.removeImages()
	return p
}

// trigger is something that can change the state.
type trigger string

const (
	stay            trigger = ""
	wished          trigger = "wished"
	downloaded      trigger = "downloaded"
	staged          trigger = "staged"
	drained         trigger = "drained"
	activated       trigger = "activated"
	deferred        trigger = "deferred"
	abandoned       trigger = "abandoned" // the wish has changed or failed, or a boot has not started it
	trialDue        trigger = "trial due"
	fitForWork      trigger = "fit for work"
	back            trigger = "back"
	confirmed       trigger = "confirmed"
	trialFailed     trigger = "trial failed"
	cannotRollBack  trigger = "cannot roll back"
	mayBeAtWork     trigger = "may be at work"
	empty           trigger = "empty"
	bootedElsewhere trigger = "booted elsewhere"
)

type states = []model.UpdateState

type transition struct {
	from states
	on   trigger
	to   model.UpdateState
}

func installing() states {
	return states{model.UpdateDownloading, model.UpdateStaging, model.UpdateStaged, model.UpdateActivating, model.UpdateActivated}
}

func trying() states { return states{model.UpdateOnTrial, model.UpdateProving, model.UpdateConfirming} }

func rollingBack() states {
	return states{model.UpdateRollingBack, model.UpdateDraining, model.UpdateRebooting}
}

// transitions is the state machine. Nothing leads from a trial to a staging but through a verdict, so the slot to go back to stays whole.
func transitions() []transition {
	resting := states{model.UpdateResting}
	return []transition{
		{resting, wished, model.UpdateDownloading},
		{states{model.UpdateDownloading}, downloaded, model.UpdateStaging},
		{states{model.UpdateStaging}, staged, model.UpdateStaged},
		{states{model.UpdateStaged}, drained, model.UpdateActivating},
		{states{model.UpdateActivating}, activated, model.UpdateActivated},
		{states{model.UpdateActivating, model.UpdateActivated}, deferred, model.UpdateStaged},
		{slices.Concat(resting, installing()), abandoned, model.UpdateResting},

		{slices.Concat(resting, installing(), trying()), trialDue, model.UpdateOnTrial},
		{states{model.UpdateOnTrial}, fitForWork, model.UpdateProving},
		{states{model.UpdateOnTrial, model.UpdateProving}, back, model.UpdateConfirming},
		{states{model.UpdateConfirming}, confirmed, model.UpdateResting},

		{trying(), trialFailed, model.UpdateRollingBack},
		{states{model.UpdateRollingBack, model.UpdateRebooting}, mayBeAtWork, model.UpdateDraining},
		{states{model.UpdateRollingBack}, empty, model.UpdateRebooting},
		{slices.Concat(trying(), rollingBack()), cannotRollBack, model.UpdateResting},
		{slices.Concat(resting, installing(), trying(), rollingBack()), bootedElsewhere, model.UpdateResting},
	}
}

// handle does the work of the current state.
func (m *Machine) handle() (rule.Verdict, trigger) {
	switch m.Update.State {
	case model.UpdateResting:
		return m.resting()
	case model.UpdateDownloading:
		return m.downloading()
	case model.UpdateStaging:
		return m.staging()
	case model.UpdateOnTrial:
		return m.onTrial()
	case model.UpdateProving:
		return m.proving()
	case model.UpdateConfirming:
		return m.confirming()
	case model.UpdateRollingBack:
		return m.rollingBack()
	case model.UpdateRebooting:
		return m.rebooting()
	case model.UpdateDraining: // the operation does the work
		return rule.Open(), stay
	}
	return m.awaitingBoot()
}

// run follows transitions until a state has nothing more to say, or there is a result. That changes the wish.
func (m *Machine) run() rule.Verdict {
	if isTrial(m.Update) {
		m.Update.Trial.Joined = m.Update.Trial.Joined || m.Node.HasJoined()
	}
	m.noteDatastore()
	if m.GoingDown {
		return working(model.RunShutdown, "the update goes on after the next boot")
	}
	for len(m.Results) == 0 {
		v, t := m.handle()
		if t == stay || !m.fire(t) {
			return v
		}
	}
	m.Clock.WakeSoon()
	return working(model.RunStage, "taking in how the update has gone")
}

// fire is the only function that changes the state. It reports whether the trigger has a row.
func (m *Machine) fire(on trigger) bool {
	for _, row := range transitions() {
		if row.on == on && slices.Contains(row.from, m.Update.State) {
			m.Update.State = row.to
			m.Update.Round++
			return true
		}
	}
	m.Queue.ReportBug("the update has no transition for " + string(on) + " in the state " + strconv.Quote(string(m.Update.State)))
	return false
}

func (m *Machine) report(release model.Release, event model.ReleaseEvent, reason ds.Reason, cause string) {
	m.Results = append(m.Results, model.ReleaseResult{Release: release, Event: event, Reason: reason, Cause: cause})
}

func (m *Machine) can(command model.HostCommand) bool { return m.Config.Commands[command] }

func (m *Machine) now() time.Duration { return m.Clock.Now().Up }

// IsOnTrial reports whether the running slot has neither been confirmed nor failed.
func IsOnTrial(u model.Update) bool { return slices.Contains(trying(), u.State) }

// IsRollingBack reports whether a rollback has begun, and has not ended.
func IsRollingBack(u model.Update) bool { return slices.Contains(rollingBack(), u.State) }

// OnTrial is the release that is on trial, or the zero value.
func OnTrial(u model.Update) model.Release {
	if !IsOnTrial(u) {
		return model.Release{}
	}
	return u.Running.Release
}

func isTrial(u model.Update) bool { return IsOnTrial(u) || IsRollingBack(u) }

// IsActivated reports whether the next boot may start the wanted release, or this one may have.
func IsActivated(u model.Update) bool {
	return u.State == model.UpdateActivating || u.State == model.UpdateActivated
}

// MayRunUntried reports whether a boot may have started a release that has not passed its trial.
func MayRunUntried(u model.Update) bool {
	return !u.Running.IsSound() || u.ArmedIn != 0 || u.Other.Verdict == model.SlotUntried || u.Other.Verdict == model.SlotPartial
}

// IsCarriedThrough reports whether it is too late to withdraw the wanted release.
func IsCarriedThrough(u model.Update, config model.Config) bool {
	return IsActivated(u) && (u.Identity == model.IdentityUnread || !config.Commands[model.RunDeactivate])
}

// AwaitsDrain reports whether the wanted release lacks only the drain and the reboot.
func AwaitsDrain(u model.Update) bool {
	return (u.State == model.UpdateStaged || IsActivated(u)) && u.Identity != model.IdentityUnread
}

// AwaitsIdentity reports whether the boot may have started something that needs a trial, and it is not yet known whether it has.
func AwaitsIdentity(u model.Update) bool {
	return u.Identity == model.IdentityUnread && (u.State != model.UpdateResting || !u.Running.IsSound() || !u.Other.IsSound())
}

// SuspendsOperations reports whether the node must neither go back to work nor start an operation.
func SuspendsOperations(u model.Update) bool {
	return AwaitsIdentity(u) || isTrial(u) && u.State != model.UpdateDraining && u.State != model.UpdateProving
}

// IsStranded reports whether the node runs a release that it has failed to leave, and no operator has put it to work.
func IsStranded(u model.Update) bool { return u.Running.Verdict == model.SlotStranded }

// BarsReturnToWork reports whether the node must not go back to work.
func BarsReturnToWork(u model.Update) bool {
	hasNotPassed := u.State == model.UpdateDraining || u.Running.Verdict == model.SlotOverdue
	return SuspendsOperations(u) || hasNotPassed && u.Trial.Load != model.LoadAtWork || IsStranded(u)
}

// WantsCordon reports whether the node has been out of work since before a trial's boot, or is out because it is stranded.
func WantsCordon(u model.Update) bool { return u.Trial.Load != model.LoadAtWork || IsStranded(u) }
