// Package stall tells a wait that is slow from one that is stuck, for every rule alike.
//
// Two things are progress: an object stops blocking, or a level rises above all its
// earlier values. Each object counts once, so no cycle of failures can pass for progress.
package stall

import (
	"maps"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Tracker is what has been seen of one drain, or of one way back. The zero value has seen nothing.
type Tracker struct {
	blocking map[object]bool // in the last decision
	cleared  map[object]bool
	highest  map[verdict.Gauge]int
	// advances counts the decisions that have shown progress.
	advances int
	// allowance is the largest since the last advance, so that the deadline never moves back.
	allowance time.Duration
	runs      []verdict.Run // in the last decision
}

type object struct {
	kind ds.Kind
	ref  model.Ref
}

// Observe returns the tracker with one more decision's verdict taken in. It leaves t unchanged.
func (t Tracker) Observe(v verdict.Verdict) Tracker {
	next := Tracker{blocking: map[object]bool{}, cleared: map[object]bool{}, highest: map[verdict.Gauge]int{}, advances: t.advances}
	maps.Copy(next.cleared, t.cleared)
	maps.Copy(next.highest, t.highest)
	discounted := map[object]bool{}
	for _, s := range v.Progress().Discounted {
		discounted[object{s.Kind, s.Ref}] = true
	}
	for _, b := range v.Blockers() {
		if o := (object{b.Kind, model.Ref{Namespace: b.Namespace, Name: b.Name}}); !discounted[o] {
			next.blocking[o] = true
		}
	}
	for o := range t.blocking {
		if !next.blocking[o] {
			next.cleared[o] = true
		}
	}
	advanced := len(next.cleared) > len(t.cleared)
	for _, level := range v.Progress().Levels {
		highest, seen := next.highest[level.Gauge]
		if !discounted[object{level.Kind, level.Ref}] && (!seen || level.Value > highest) {
			next.highest[level.Gauge] = level.Value
			advanced = true
		}
	}
	next.runs = v.Progress().Runs
	next.allowance = v.Progress().Allowance
	if advanced {
		next.advances++
	} else {
		next.allowance = max(next.allowance, t.allowance)
	}
	return next
}

// sinceAdvance is another timer after each advance.
type sinceAdvance struct {
	timer.Key
	advances int
}

type sinceStart struct {
	timer.Key
	run verdict.Run
}

// Stalled reports whether there has been no progress for the timeout, beyond what
// the verdicts allow. A run that began before that deadline may go on to its end.
func (t Tracker) Stalled(timeout time.Duration, clock *timer.Clock) bool {
	deadline := clock.Since(sinceAdvance{advances: t.advances}) + t.allowance + timeout
	awaitsRun := false
	for _, run := range t.runs {
		began := clock.Since(sinceStart{run: run})
		if began < deadline {
			awaitsRun = true
		}
	}
	return !awaitsRun && clock.Passed(deadline)
}
