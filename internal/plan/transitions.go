package plan

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
)

// trigger is something that can change the state. Its text labels the arrow in docs/architecture.md.
type trigger string

// stay is what a handler returns when nothing has happened that changes the state.
const stay trigger = ""

const (
	// The triggers that the machine raises itself, in whichever state it is.
	requested      trigger = "requested"  // a request waits for an answer
	withdrawn      trigger = "withdrawn"  // no request is left
	timedOut       trigger = "timed out"  // no request is left, since drain.timeout has failed the last
	stalled        trigger = "stalled"    // a drain has shown no progress for drain.stallTimeout
	unreadable     trigger = "unreadable" // something about the cluster is not known
	skipDue        trigger = "skip due"   // the API has stayed unreadable, and someone allows going without it
	booted         trigger = "booted"     // the boot ID has changed
	bootedWhileOut trigger = "booted in maintenance"
	stranded       trigger = "stranded"        // a rollback has failed on a node that is at work
	deadlineSet    trigger = "deadline set"    // a shutdown has a deadline
	deadlineLifted trigger = "deadline lifted" // it has been withdrawn, and other requests remain

	// The triggers that the handlers raise.
	marksFound             trigger = "marks found"
	farBack                trigger = "far back"
	checkDue               trigger = "check due"
	keptOut                trigger = "confirmed for maintenance"
	turnTaken              trigger = "turn taken"
	blocked                trigger = "blocked"
	preparationDue         trigger = "preparation due"
	ready                  trigger = "ready"
	gateClosed             trigger = "gate closed"
	driverRestarts         trigger = "driver restarts"
	confirmed              trigger = "confirmed"
	siteStopped            trigger = "site stopped"
	siteResumed            trigger = "site resumed"
	requestJoined          trigger = "request joined"
	skipEndedAfterComplete trigger = "skip ended after Complete"
	skipEnded              trigger = "skip ended"
	actionDue              trigger = "action due"
	actionDone             trigger = "action done"
	agentRestarted         trigger = "agent restarted"
	failed                 trigger = "failed"
	superseded             trigger = "superseded"
	retired                trigger = "retired"
	failedWhileOut         trigger = "failed in maintenance"
	backAtWork             trigger = "back at work"
)

type states []model.State

// transition is a row of the table.
type transition struct {
	from states
	on   trigger
	to   model.State
	// effect, if there is one, changes the record on the way. It gets what the old state was doing.
	effect func(*machine, activity)
}

// transitions is the state machine. Three things can be read off it. Only a state
// that checks the gates on a fresh read, or may do without the API, leads to
// Acting. Nothing but a failure, a restart of the agent, a deadline or a boot leads out of
// Acting and Acted, except the cancel of an action that is overdue. And every path back to Idle goes through BackingOut or Recovering.
func transitions() []transition {
	cancellable := states{
		model.Waiting, model.Queued, model.Draining, model.Preparing, model.Confirming, model.Drained, model.InMaintenance,
		model.Reconfirming, model.Leaving, model.Skipping, model.Hurrying,
	}
	returning := states{model.Pausing, model.BackingOut, model.Recovering}
	draining := drainingStates()
	acting := states{model.Acting, model.Acted}
	drained := states{model.Drained, model.InMaintenance}
	confirming := states{model.Confirming, model.Reconfirming}

	return []transition{
		// The way out.
		{states{model.Idle}, requested, model.Waiting, (*machine).beginOperation},
		{states{model.Waiting}, farBack, model.Queued, nil},
		{states{model.Queued}, checkDue, model.Waiting, nil},
		{states{model.Waiting}, turnTaken, model.Draining, nil},
		{states{model.Draining}, preparationDue, model.Preparing, nil},
		{states{model.Draining, model.Preparing}, ready, model.Confirming, nil},
		{confirming, confirmed, model.Drained, (*machine).answerRequests},
		{confirming, keptOut, model.InMaintenance, (*machine).answerRequests},
		{confirming, siteStopped, model.Leaving, (*machine).noteSiteStopped},
		{slices.Concat(confirming, states{model.Leaving, model.Skipping, model.Hurrying}), actionDue, model.Acting, (*machine).startAction},
		{states{model.Acting}, actionDone, model.Acted, nil},

		// Steps back, when something changes on the way out.
		{states{model.Preparing, model.Confirming, model.Drained, model.InMaintenance, model.Reconfirming, model.Leaving}, gateClosed, model.Draining, (*machine).endSkip},
		{states{model.Preparing, model.Confirming}, unreadable, model.Draining, nil},
		{drained, unreadable, model.Reconfirming, nil},
		{drained, requested, model.Reconfirming, nil},
		{states{model.Leaving}, requestJoined, model.Reconfirming, nil},
		{states{model.Acting}, agentRestarted, model.Reconfirming, (*machine).endSkip},
		{states{model.Acting}, siteStopped, model.Leaving, (*machine).endSkip},
		{states{model.Leaving}, siteResumed, model.Draining, (*machine).noteSiteResumed},

		// Without the API.
		{states{model.Waiting, model.Draining, model.Reconfirming, model.Leaving}, skipDue, model.Skipping, (*machine).beginSkip},
		{returning, skipDue, model.Skipping, (*machine).takeOverAndSkip},
		{states{model.Skipping}, skipEnded, model.Waiting, (*machine).endSkip},
		{states{model.Skipping}, skipEndedAfterComplete, model.Reconfirming, nil},

		// A deadline, and a node that stays out.
		{slices.Concat(without(cancellable, model.Hurrying), acting, returning), deadlineSet, model.Hurrying, (*machine).beginHurry},
		{states{model.Hurrying}, deadlineLifted, model.Draining, (*machine).endHurry},
		{slices.Concat(cancellable, acting), bootedWhileOut, model.Reconfirming, (*machine).stayOutAfterBoot},
		{states{model.Preparing, model.Skipping, model.Acting, model.Acted}, failedWhileOut, model.Reconfirming, (*machine).forgetAction},
		{drained, retired, model.Recovering, (*machine).endAsRetired},

		// The way back.
		{states{model.Waiting, model.Draining}, blocked, model.Pausing, (*machine).announcePause},
		{draining, stalled, model.Pausing, (*machine).stepAside},
		{slices.Concat(cancellable, states{model.Pausing, model.Acted}), withdrawn, model.BackingOut, (*machine).endAsWithdrawn},
		{slices.Concat(cancellable, states{model.Pausing}), timedOut, model.BackingOut, (*machine).endAsFailed},
		{states{model.Preparing, model.Skipping, model.Acting, model.Acted}, failed, model.BackingOut, (*machine).endAsFailed},
		{states{model.Idle}, marksFound, model.BackingOut, (*machine).adoptMarks},
		{states{model.Idle}, stranded, model.BackingOut, (*machine).beginStayingOut},
		{states{model.Waiting, model.Queued}, stranded, model.Pausing, nil},
		{states{model.Preparing}, driverRestarts, model.Recovering, (*machine).endAsSucceeded},
		{slices.Concat(cancellable, acting, returning), booted, model.Recovering, (*machine).endByBoot},
		{returning, superseded, model.Draining, (*machine).takeOver},
		{states{model.Pausing}, backAtWork, model.Waiting, (*machine).waitAgain},
		{states{model.BackingOut, model.Recovering}, backAtWork, model.Idle, (*machine).finishOperation},
	}
}

func without(all states, one model.State) states {
	return slices.DeleteFunc(slices.Clone(all), func(s model.State) bool { return s == one })
}

// drainingStates are those of one try at a drain. Its progress is measured across them.
func drainingStates() states { return states{model.Draining, model.Preparing, model.Confirming} }

// find returns the row for the trigger in the current state.
func (m *machine) find(t trigger) (row transition, found bool) {
	for _, row := range m.table {
		if row.on == t && slices.Contains(row.from, m.state()) {
			return row, true
		}
	}
	return transition{}, false
}

// accepts reports whether the trigger means something in the current state.
func (m *machine) accepts(t trigger) bool {
	_, found := m.find(t)
	return found
}

// fire is the only function that changes the state. A trigger that has no row changes nothing.
func (m *machine) fire(t trigger, last activity) {
	row, found := m.find(t)
	if !found {
		return
	}
	if !m.isIn(drainingStates()...) || !slices.Contains(drainingStates(), row.to) {
		m.memory.progress = rule.StallTracker{}
		m.timers.Reset(stallTimers)
	}
	if row.effect != nil {
		row.effect(m, last)
	}
	if m.record.Op != nil { // Idle has no operation to keep its state in
		m.record.Op.State = row.to
	}
	m.timers.Reset(stateTimers)
	m.fresh.State = row.to
	m.fresh.Available = false
}

// knowledge is how much of the cluster a state's handler goes by.
type knowledge int

const (
	wholeCluster knowledge = iota
	nodesAndLease
	nothing
)

// traits are what the rest of the machine needs to know about a state.
type traits struct {
	handler func(*machine) (activity, trigger)
	// needs must be synced, or whileUnreadable stands in for the handler.
	needs knowledge
	// drainIsOver is set from the last check up to the boot. The guard is lifted then.
	drainIsOver bool
	// heedsAlerts is set before a drain, but not in one: it sets off alerts of its own.
	heedsAlerts bool
}

func traitsOf(state model.State) traits {
	switch state {
	case model.Idle:
		return traits{handler: (*machine).idle, needs: nothing}
	case model.Waiting:
		return traits{handler: (*machine).waiting, heedsAlerts: true}
	case model.Queued:
		return traits{handler: (*machine).queued, needs: nothing, heedsAlerts: true}
	case model.Draining:
		return traits{handler: (*machine).draining}
	case model.Preparing:
		return traits{handler: (*machine).preparing}
	case model.Confirming, model.Reconfirming:
		return traits{handler: (*machine).confirming, drainIsOver: true}
	case model.Drained, model.InMaintenance:
		return traits{handler: (*machine).drained, drainIsOver: true}
	case model.Leaving:
		return traits{handler: (*machine).leaving, needs: nodesAndLease, drainIsOver: true}
	case model.Skipping:
		return traits{handler: (*machine).skipping, needs: nothing, drainIsOver: true}
	case model.Hurrying:
		return traits{handler: (*machine).hurrying, needs: nothing, drainIsOver: true}
	case model.Acting:
		return traits{handler: (*machine).acting, needs: nothing, drainIsOver: true}
	case model.Acted:
		return traits{handler: (*machine).acted, needs: nothing, drainIsOver: true}
	case model.Pausing, model.BackingOut, model.Recovering:
		return traits{handler: (*machine).returning, heedsAlerts: true}
	}
	return traits{}
}

func (m *machine) state() model.State {
	if m.record.Op == nil {
		return model.Idle
	}
	return m.record.Op.State
}

func (m *machine) traits() traits { return traitsOf(m.state()) }

func (m *machine) isIn(states ...model.State) bool { return slices.Contains(states, m.state()) }

func (m *machine) isReturning() bool { return m.state().IsReturning() }

// irrevocable reports whether something has started that cannot be called back:
// the reboot or shutdown command, or an activation that still runs.
func (m *machine) irrevocable() bool {
	rebootStarted := m.isIn(model.Hurrying) && m.record.Op.RebootStarted
	return m.isIn(model.Acting, model.Acted) || rebootStarted || m.lastAttempt(model.Run{Command: model.RunActivate}).Running
}

// mayBeActing reports whether the host may go down at any moment: a requester has
// been answered, or the agent has started its action.
func (m *machine) mayBeActing() bool {
	op := m.record.Op
	return m.requests().StandsAnswered(op.Kind) || op.ActionUptime != 0 || op.RebootStarted
}
