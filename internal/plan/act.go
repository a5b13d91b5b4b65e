package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// actionGrace is how long a restarted agent waits for an action that its
// predecessor may have started, before it starts it again in the same boot.
const actionGrace = 2 * time.Second

// confirm reports whether this snapshot was read afresh, and otherwise asks for one.
func (d *decider) confirm(purpose string) bool {
	if d.Cluster.Fresh {
		d.usedFresh = true
		return true
	}
	d.work(about(ds.KindAPI, apiRef()), ds.ReasonReading, "confirming with fresh reads")
	if d.out.Confirm = fmt.Sprint(purpose, d.since("confirm/"+purpose).Up); !d.writing() {
		d.do(step(Confirm{Scope: map[bool]Scope{true: ScopeAll}[purpose == "undo"]}, "the cluster", d.out.Confirm))
	}
	return false
}

// confirmed is confirm for work that takes several decisions: once is enough
// for as long as every decision asks.
func (d *decider) confirmed(purpose string, confirm func(string) bool) bool {
	name := "confirmed/" + purpose
	if _, known := d.Memory.since[name]; known || confirm(purpose) {
		d.since(name)
		return true
	}
	return false
}

// conclude takes a drained node to its action.
func (d *decider) conclude(wasDrained bool, confirm func(string) bool) {
	op := d.rec.Op
	d.phase = ds.Confirming
	if !wasDrained {
		// Preparing takes time, so the gates are confirmed both before and after it.
		if d.unprepared() && (!d.confirmed("prepare", confirm) || !d.prepare()) {
			return
		}
		if op.Kind == ds.Rollout {
			op.Stage, op.Outcome = Returning, Succeeded
			return
		}
		if !d.guardLifted() || !confirm("act") {
			return
		}
		op.VirtHeartbeat = d.self.VirtHeartbeat
		if op.Site = d.site; d.site {
			op.Stage = Leaving
			d.leave()
			return
		}
	}
	d.grant()
}

func (d *decider) unprepared() bool {
	return d.hookDue(RunBeforeAction) || d.rec.Op.Kind == ds.Update && d.rec.Update.State != UpdateActivated ||
		d.asked(func(r Request) bool { return r.Operation == ds.Rollout })
}

func (d *decider) prepare() bool {
	return d.runHook(RunBeforeAction) && d.restartDrivers() && d.activate()
}

// grant publishes Complete, and starts the action if the agent is the one to act.
func (d *decider) grant() {
	op := d.rec.Op
	if d.blocked(d.checkRecord) && !op.Granted {
		return
	}
	if !op.Granted {
		d.nodeEvent(false, "Drained", "drained for "+d.why())
	}
	op.Stage, op.Granted, op.Cleared, d.phase = Drained, true, true, ds.Complete
	if d.staysDown() {
		d.want.turn, d.want.shutdown = TurnLeaving, true
	}
	if command := d.action(); d.Config.Commands[command] && d.Unsaved == "" {
		op.Stage, op.ActedUp = Acting, d.now.Up
		d.once(d.actionStep(), 0)
	}
}

func (d *decider) action() HostCommand {
	switch d.rec.Op.Kind {
	case ds.Reboot, ds.Update:
		return RunReboot
	case ds.Shutdown:
		return RunShutdown
	}
	return ""
}

func (d *decider) actionStep() Step {
	op := d.rec.Op
	return step(Run{Command: d.action(), Operation: op.Kind}, string(d.action()), op.ActedUp.String())
}

// watchAction waits for the power to go.
func (d *decider) watchAction() {
	op, s := d.rec.Op, d.actionStep()
	d.phase = ds.Complete
	if op.Kind == ds.Shutdown {
		d.want.turn, d.want.shutdown = TurnLeaving, true
	}
	a := d.Attempts[s.Key()]
	switch {
	case op.Stage == Acted:
		if d.passed(op.ActedUp + d.Config.ActionTimeout) {
			d.fail(ds.ReasonActionFailed, fmt.Sprintf("the %s action has run, but the node is still up after %s", d.action(), short(d.Config.ActionTimeout)))
		}
	case a.Version != s.Version:
		// The agent has restarted. Running the action again in the same boot is
		// still one reboot, but only after the gates have been checked again.
		if d.passed(op.ActedUp + actionGrace) {
			if op.Stage = Draining; op.Site && op.Kind == ds.Shutdown {
				op.Stage = Leaving
			}
			d.phase = ds.Checking
			d.work(about(ds.KindAction, Ref{Name: string(d.action())}), ds.ReasonActionRunning, "checking again after a restart of the agent")
			d.wakeIn(time.Millisecond)
		}
	case a.Running:
	case a.Succeeded() || a.Signalled: // a shutdown kills the command that has started it
		op.Stage = Acted
		d.passed(op.ActedUp + d.Config.ActionTimeout)
	default:
		d.fail(ds.ReasonActionFailed, fmt.Sprintf("the %s action has failed: %s", d.action(), a.Err))
	}
}

// details is what the requesters have said, for an Event.
func (d *decider) details() (text string) {
	for _, r := range d.rec.Requests {
		if r.Detail != "" {
			text += " (" + r.Detail + ")"
		}
	}
	return text
}

// why says what the operation is for, to people.
func (d *decider) why() string {
	var sources []string
	for _, r := range d.rec.Op.Asked {
		if !slices.Contains(sources, r.Source) {
			sources = append(sources, r.Source)
		}
	}
	if len(sources) == 0 {
		return string(d.rec.Op.Kind)
	}
	return fmt.Sprintf("%s, asked by %s", d.rec.Op.Kind, strings.Join(sources, " and "))
}
