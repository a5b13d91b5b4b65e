package timer

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// Clock is one owner's timers during one decision.
type Clock struct {
	set    *Set
	before group
	starts map[Key]time.Duration
}

// Now is the time of the decision.
func (c *Clock) Now() model.Time { return c.set.now }

// Since says that a condition holds, and returns the uptime at which it began.
func (c *Clock) Since(condition Key) time.Duration {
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
func (c *Clock) Lasted(condition Key, period time.Duration) bool {
	return c.Passed(c.Since(condition) + period)
}

// Began says that a condition holds, and reports whether that is new.
func (c *Clock) Began(condition Key) bool {
	c.Since(condition)
	return !c.Running(condition)
}

// Running reports whether the condition held when its owner was last looked at.
// It does not say that it still holds.
func (c *Clock) Running(condition Key) bool {
	_, running := c.before.starts[condition]
	return running
}

// Latch reports whether the condition is true now, or was in an earlier decision
// since which Latch has been called every time.
func (c *Clock) Latch(condition Key, now bool) bool {
	if !now && !c.Running(condition) {
		return false
	}
	c.Since(condition)
	return true
}

// ended times how long ago a condition has stopped holding.
type ended struct{ Key }

// HeldWithin is a Latch that opens again once the condition has been false for the period.
func (c *Clock) HeldWithin(condition Key, now bool, period time.Duration) bool {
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
func (c *Clock) Stop(condition Key) { delete(c.starts, condition) }
