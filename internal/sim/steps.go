package sim

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// StepFault makes the steps that match go wrong, in one of three ways.
type StepFault struct {
	Match func(model.Action) bool
	// Result, if set, is returned in place of the step's effect.
	Result *model.Result
	// HoldEffect keeps the step from taking effect, and HoldReply from ending once it has.
	HoldEffect, HoldReply bool
}

// AddFault applies to every step from now on.
func (w *World) AddFault(fault StepFault) { w.faults = append(w.faults, fault) }

// ClearFaults removes them all. Steps that were held up go on.
func (w *World) ClearFaults() {
	w.faults = nil
	w.releaseHeld()
}

func (w *World) releaseHeld() {
	for _, proceed := range w.held {
		w.after(0, proceed)
	}
	w.held = nil
}

func (w *World) faultOf(action model.Action) StepFault {
	for _, fault := range slices.Backward(w.faults) {
		if fault.Match(action) {
			return fault
		}
	}
	confirm, reads := action.(model.Confirm)
	hangs := func(r Resource) bool { return w.server.api.Hangs[r] }
	return StepFault{HoldEffect: reads && slices.ContainsFunc(scopeOf(confirm), hangs)}
}

// request is a step on its way: it starts, takes effect later, and ends later still.
type request struct {
	process *process
	action  model.Action
	effect  func() model.Result
	result  model.Result
	ended   bool
}

// take blocks the calling task for as long as the step runs.
func (p *process) take(action model.Action, effect func() model.Result) model.Result {
	key := action.Key()
	p.mayCrash(key.String(), false)
	p.judgeStart(action)
	p.host.Seen.Steps = append(p.host.Seen.Steps, action)
	p.host.logf("starts %T %s", action, key)

	r := &request{process: p, action: action, effect: effect}
	p.running[key] = true
	p.world.after(p.world.delay(p.world.timing.Latency), r.arrive)
	p.blockUntil(func() bool { return r.ended })
	delete(p.running, key)

	if r.result.Err != "" {
		p.host.logf("fails to %s: %s", key, r.result.Err)
	}
	p.mayCrash(key.String(), true)
	return r.result
}

func (r *request) arrive() {
	w := r.process.world
	// A write lands even if its sender has died meanwhile. A command dies with the agent.
	if r.process.stopped && !isWrite(r.action.Key()) {
		return
	}
	switch fault := w.faultOf(r.action); {
	case fault.HoldEffect:
		w.held = append(w.held, r.arrive)
		return
	case fault.Result != nil:
		r.result = *fault.Result
	default:
		r.result = r.effect()
	}
	w.after(w.delay(w.timing.Latency), r.reply)
}

func (r *request) reply() {
	w := r.process.world
	if w.faultOf(r.action).HoldReply {
		w.held = append(w.held, r.reply)
		return
	}
	r.ended = true
	r.process.wake()
}

// isWrite reports whether the step changes the cluster.
func isWrite(key model.StepKey) bool {
	return key.Verb != model.VerbConfirm && !key.Verb.OnHost() && !key.Verb.OnlyReads()
}
