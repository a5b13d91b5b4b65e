package plan

import (
	"slices"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	hookRetry  = time.Minute
	hookRemedy = "it is tried again by itself; correct the hook, or what it checks"
)

func (d *decider) hookDue(hook HostCommand) bool {
	return d.Config.Commands[hook] && !slices.Contains(d.rec.Op.Hooks, hook)
}

// runHook reports whether the hook has succeeded in this operation, and otherwise runs it.
func (d *decider) runHook(hook HostCommand) bool {
	op := d.rec.Op
	if !d.hookDue(hook) {
		return true
	}
	subject := about(ds.KindHook, Ref{Name: string(hook)})
	switch a := d.once(step(Run{Command: hook, Operation: op.Kind}, string(hook), op.ID), hookRetry); {
	case a.Succeeded():
		op.Hooks = append(op.Hooks, hook)
		return true
	case a.Failed():
		d.wait(subject, ds.ReasonHookFailed, a.Err, hookRemedy)
	default:
		d.work(subject, ds.ReasonHookRunning, "the hook runs")
	}
	return false
}

// checkDrainHook gives the turn back between two tries of a failing beforeDrain hook.
func (d *decider) checkDrainHook() {
	a := d.attempt(Run{Command: RunBeforeDrain})
	if d.hookDue(RunBeforeDrain) && a.Failed() && !a.Running && !d.passed(a.Ended+backoff(a.Failures, time.Second, hookRetry)) {
		d.block(about(ds.KindHook, Ref{Name: string(RunBeforeDrain)}), ds.ReasonHookFailed, a.Err, hookRemedy)
	}
}

// guardLifted reports whether a reboot would be let through, and otherwise lifts the guard.
func (d *decider) guardLifted() bool {
	if !d.Config.Guard {
		return true
	}
	d.want.liftGuard = true
	a := d.attempt(SetGuard{})
	if a.Version == "lifted" && a.Succeeded() {
		return true
	}
	d.work(about(ds.KindAction, Ref{Name: "guard"}), ds.ReasonActionRunning, "lifting the guard against reboots")
	return false
}

// setGuard keeps the guard armed unless the node is drained.
func (d *decider) setGuard() {
	if !d.Config.Guard {
		return
	}
	op := d.rec.Op
	lift := d.want.liftGuard || op != nil && op.Stage != Waiting && op.Stage != Draining && op.Stage != Returning
	version := "armed"
	if lift {
		version = "lifted"
	}
	if a := d.once(step(SetGuard{Armed: !lift}, "the host", version), time.Minute); a.Failed() {
		d.warn(about(ds.KindAction, Ref{Name: "guard"}), ds.ReasonActionFailed, "the guard is not "+version+": "+a.Err, "check the key guard, and D-Bus")
	}
}
