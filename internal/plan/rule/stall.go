package rule

import (
	"maps"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// A StallTracker tells a wait that is slow from one that is stuck, for every rule alike.
//
// Two things are progress: an object stops blocking, or a level rises above all its
// earlier values. Each object counts once, so no cycle of failures can pass for progress.

// StallTracker is what has been seen of one drain, or of one way back. The zero value has seen nothing.
type StallTracker struct {
	blocking map[object]bool // in the last decision
	cleared  map[object]bool
	highest  map[Gauge]int
	// advances counts the decisions that have shown progress.
	advances int
	// allowance is the largest since the last advance, so that the deadline never moves back.
	allowance time.Duration
	runs      []Run // in the last decision
}

type object struct {
	kind ds.Kind
	ref  model.Ref
}

// Observe returns the tracker with one more decision's verdict taken in. It leaves t unchanged.
func (t StallTracker) Observe(v Verdict) StallTracker {
	next := StallTracker{blocking: map[object]bool{}, cleared: map[object]bool{}, highest: map[Gauge]int{}, advances: t.advances}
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
	Condition
	advances int
}

type sinceStart struct {
	Condition
	run Run
}

// Stalled reports whether there has been no progress for the timeout, beyond what
// the verdicts allow. A run that began before that deadline may go on to its end.
func (t StallTracker) Stalled(timeout time.Duration, clock *Clock) bool {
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

// Progress is what the rules say about how their waits advance. A rule that says
// nothing makes progress only when the object that it names stops blocking.
type Progress struct {
	// Levels are measures that only rise while all goes well.
	Levels []Level
	// Runs name work that runs now and ends by itself, but may fail.
	Runs []Run
	// Allowance is the longest that one of the waits may rightly show nothing.
	Allowance time.Duration
	// Discounted are the objects of which nothing counts as progress.
	Discounted []Subject
}

// Gauge names a measure: of which object, and of which part of it.
type Gauge struct {
	Kind ds.Kind
	model.Ref
	Part string
}

// Level is one reading of a Gauge.
type Level struct {
	Gauge
	Value int
}

// Run names one execution of something, such as one migration of a VMI.
type Run Gauge

// Reached reports a measure, such as a rebuild's percentage. A value above all earlier ones is progress.
func (v *Verdict) Reached(s Subject, part string, value int) {
	v.progress.Levels = append(v.progress.Levels, Level{Gauge{s.Kind, s.Ref, part}, value})
}

// Running reports work that runs. It is not cut off, but its time counts if it fails.
func (v *Verdict) Running(s Subject, part string) {
	v.progress.Runs = append(v.progress.Runs, Run{s.Kind, s.Ref, part})
}

// Allow reports a wait that may show nothing for so long, such as a pod's grace period.
func (v *Verdict) Allow(d time.Duration) { v.progress.Allowance = max(v.progress.Allowance, d) }

// Discount reports an object whose going brings the end no nearer.
func (v *Verdict) Discount(s Subject) { v.progress.Discounted = append(v.progress.Discounted, s) }

// Progress returns what the rules have reported.
func (v Verdict) Progress() Progress { return v.progress }

func (v *Verdict) addProgress(other Progress) {
	v.progress.Levels = append(v.progress.Levels, other.Levels...)
	v.progress.Runs = append(v.progress.Runs, other.Runs...)
	v.progress.Discounted = append(v.progress.Discounted, other.Discounted...)
	v.Allow(other.Allowance)
}
