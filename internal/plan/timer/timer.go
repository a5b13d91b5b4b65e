// Package timer measures how long conditions have held, across decisions and
// without reading a clock.
//
// Timers are grouped by owner. In a decision that opens an owner's Clock, a
// timer runs on if it is asked about, and is reset if it is not: its condition
// has ended. In a decision that does not open the Clock, as when the API cannot
// be read, all of that owner's timers stand still.
package timer

import (
	"maps"
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// Key names a timer. A rule declares a struct type that embeds Key, with a
// field for each thing that tells its timers apart:
//
//	type rebuildDue struct {
//		timer.Key
//		volume string
//	}
//
// Keys of different types never collide.
type Key interface{ isKey() }

// Owner names a group of timers that are looked at together.
type Owner int

// Timers is what one decision hands to the next. Losing it only starts each timer again.
type Timers map[Owner]group

type group struct {
	starts map[Key]time.Duration // by uptime
	// stoppedAt is the uptime since which the owner has not been looked at, or 0.
	stoppedAt time.Duration
}

// Set is the timers during one decision.
type Set struct {
	now    model.Time
	before Timers
	clocks map[Owner]*Clock
	wake   time.Duration
}

// NewSet takes up the timers of the previous decision, and leaves them unchanged.
func NewSet(before Timers, now model.Time) *Set {
	return &Set{now: now, before: maps.Clone(before), clocks: map[Owner]*Clock{}}
}

// Open says that the owner is looked at in this decision, and returns its timers.
func (s *Set) Open(owner Owner) *Clock {
	if s.clocks[owner] == nil {
		s.clocks[owner] = &Clock{set: s, before: s.before[owner], starts: map[Key]time.Duration{}}
	}
	return s.clocks[owner]
}

// Reset forgets the timers of those owners.
func (s *Set) Reset(owners ...Owner) {
	for _, owner := range owners {
		delete(s.before, owner)
		delete(s.clocks, owner)
	}
}

// Timers returns what to hand to the next decision.
func (s *Set) Timers() Timers {
	after := Timers{}
	for owner, g := range s.before {
		if g.stoppedAt == 0 {
			g.stoppedAt = s.now.Up
		}
		after[owner] = g
	}
	for owner, clock := range s.clocks {
		after[owner] = group{starts: clock.starts}
	}
	return after
}

// Wake is how long it is until the first moment that a rule waits for, or 0 if there is none.
func (s *Set) Wake() time.Duration { return s.wake }

// Backoff is the wait after so many failures in a row. It doubles from first up to last.
func Backoff(failures int, first, last time.Duration) time.Duration {
	doublings := min(max(failures-1, 0), 20)
	return min(first<<doublings, last)
}
