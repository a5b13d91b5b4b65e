package rule

import (
	"maps"
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// A timer measures how long conditions have held, across decisions and
// without reading a clock.
//
// Timers are grouped by owner. In a decision that opens an owner's Clock, a
// timer runs on if it is asked about, and is reset if it is not: its condition
// has ended. In a decision that does not open the Clock, as when the API cannot
// be read, all of that owner's timers stand still.

// Condition names a timer. A rule declares a struct type that embeds Condition, with a field
// for each thing that tells its timers apart. Conditions of different types never collide.
type Condition interface{ isCondition() }

// Each declares a condition that has one timer for each object, as in "type podTerminating rule.Each[string]".
type Each[K comparable] struct {
	Condition
	Of K
}

// Owner names a group of timers that are looked at together.
type Owner int

// Timers is what one decision hands to the next. Losing it only starts each timer again.
type Timers map[Owner]group

type group struct {
	starts map[Condition]time.Duration // by uptime
	notes  map[Condition]any           // each a T under a note[T]
	// stoppedAt is the uptime since which the owner has not been looked at, or 0.
	stoppedAt time.Duration
}

// TimerSet is the timers during one decision.
type TimerSet struct {
	now    model.Time
	before Timers
	clocks map[Owner]*Clock
	wake   time.Duration
}

// NewTimerSet takes up the timers of the previous decision, and leaves them unchanged.
func NewTimerSet(before Timers, now model.Time) *TimerSet {
	return &TimerSet{now: now, before: maps.Clone(before), clocks: map[Owner]*Clock{}}
}

// Open says that the owner is looked at in this decision, and returns its timers.
func (s *TimerSet) Open(owner Owner) *Clock {
	if s.clocks[owner] == nil {
		s.clocks[owner] = &Clock{set: s, before: s.before[owner], starts: map[Condition]time.Duration{}, notes: map[Condition]any{}}
	}
	return s.clocks[owner]
}

// Reset forgets the timers of those owners.
func (s *TimerSet) Reset(owners ...Owner) {
	for _, owner := range owners {
		delete(s.before, owner)
		delete(s.clocks, owner)
	}
}

// Timers returns what to hand to the next decision.
func (s *TimerSet) Timers() Timers {
	after := Timers{}
	for owner, g := range s.before {
		if g.stoppedAt == 0 {
			g.stoppedAt = s.now.Up
		}
		after[owner] = g
	}
	for owner, clock := range s.clocks {
		after[owner] = group{starts: clock.starts, notes: clock.notes}
	}
	return after
}

// Wake is how long it is until the first moment that a rule waits for, or 0 if there is none.
func (s *TimerSet) Wake() time.Duration { return s.wake }

// Backoff is the wait after so many failures in a row. It doubles from first up to last.
func Backoff(failures int, first, last time.Duration) time.Duration {
	doublings := min(max(failures-1, 0), 20)
	return min(first<<doublings, last)
}

// Clock is one owner's timers during one decision.
type Clock struct {
	set    *TimerSet
	before group
	notes  map[Condition]any
	starts map[Condition]time.Duration
}

// Now is the time of the decision.
func (c *Clock) Now() model.Time { return c.set.now }

// Since says that a condition holds, and returns the uptime at which it began.
func (c *Clock) Since(condition Condition) time.Duration {
	start, known := c.before.starts[condition]
	switch {
	case !known:
		start = c.Now().Up
	case c.before.stoppedAt != 0:
		start += c.Now().Up - c.before.stoppedAt
	}
	c.starts[condition] = start
	return start
}

// Lasted says that a condition holds, and reports whether it has for that long.
// If not, the agent is woken when it will have.
func (c *Clock) Lasted(condition Condition, period time.Duration) bool {
	return c.Passed(c.Since(condition) + period)
}

// Began says that a condition holds, and reports whether that is new.
func (c *Clock) Began(condition Condition) bool {
	c.Since(condition)
	return !c.Running(condition)
}

// Running reports whether the condition held when its owner was last looked at.
// It does not say that it still holds.
func (c *Clock) Running(condition Condition) bool {
	_, running := c.before.starts[condition]
	return running
}

// Latch reports whether the condition is true now, or was in an earlier decision
// since which Latch has been called every time.
func (c *Clock) Latch(condition Condition, now bool) bool {
	if !now && !c.Running(condition) {
		return false
	}
	c.Since(condition)
	return true
}

// ended times how long ago a condition has stopped holding.
type ended struct{ Condition }

// HeldWithin is a Latch that opens again once the condition has been false for the period.
func (c *Clock) HeldWithin(condition Condition, now bool, period time.Duration) bool {
	if !now && c.Running(condition) && c.Lasted(ended{condition}, period) {
		return false
	}
	return c.Latch(condition, now)
}

// Passed reports whether that uptime has come. If not, the agent is woken then.
func (c *Clock) Passed(uptime time.Duration) bool {
	c.WakeIn(uptime - c.Now().Up)
	return c.Now().Up >= uptime
}

// WakeIn asks for another decision after that delay at the latest.
func (c *Clock) WakeIn(delay time.Duration) {
	if delay > 0 && (c.set.wake == 0 || delay < c.set.wake) {
		c.set.wake = delay
	}
}

// WakeSoon asks for another decision right after this one has been published.
func (c *Clock) WakeSoon() { c.WakeIn(time.Millisecond) }

// Stop resets a timer that has been asked about in this decision.
func (c *Clock) Stop(condition Condition) { delete(c.starts, condition) }

type note[T any] struct {
	Condition
	name string
}

// Remember hands a value to the next decision. Like a timer, it is forgotten by a decision that does not mention it.
// Values of different types never collide.
func Remember[T any](c *Clock, name string, value T) { c.notes[note[T]{name: name}] = value }

// Recall returns what was remembered when the clock's owner was last looked at, or the zero value.
func Recall[T any](c *Clock, name string) T {
	value, _ := c.before.notes[note[T]{name: name}].(T)
	return value
}
