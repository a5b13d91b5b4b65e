package lab

import (
	"slices"
	"time"
)

type replica struct {
	name, node string
	state      State
	healthyAt  time.Time
	failedAt   time.Time
	stamped    bool // spec.healthyAt is set; a reuse clears it
	evicted    bool // it has to leave its node
	excused    bool // it has failed by the test's doing
	lag        lag
	lagAt      time.Time

	retries    int // spec.rebuildRetryCount
	backoff    time.Duration
	reusableAt time.Time

	// These three describe a rebuild. It has no source until the engine lists the replica.
	source    *replica
	startedAt time.Time
	steps     int
}

// lag is how a copy's objects trail its state.
type lag int

const (
	upToDate     lag = iota
	stillRW          // it has lost its power, and the engine has not noticed
	noHealthyAt      // it is rebuilt, and only the engine says so
	noRobustness     // the Replica says so too, but not the Volume
)

// mode is how the engine lists the replica, if it does.
func (c *replica) mode() State {
	switch {
	case c.lag == stillRW:
		return Healthy
	case c.state == Failed || c.state == Rebuilding && c.source == nil:
		return ""
	default:
		return c.state
	}
}

func (c *replica) shownFailed() bool { return c.state == Failed && c.lag != stillRW }

func (c *replica) resetBackoff() {
	c.backoff = 0
	c.reusableAt = time.Time{}
}

// trails reports whether the objects have yet to tell all of a rebuild that has ended.
func (v *volume) trails() bool {
	return v.find(func(c *replica) bool { return c.lag == noHealthyAt || c.lag == noRobustness }) != nil
}

func (s *longhornModel) trail(v *volume, c *replica, by lag) {
	c.lag = by
	c.lagAt = time.Now()
	s.enqueueReport(v)
}

// catchUp brings the copy's objects one step closer to its state.
func (s *longhornModel) catchUp(v *volume, c *replica) {
	switch c.lag {
	case stillRW:
		s.fail(v, c)
	case noHealthyAt:
		// The stamps count in seconds, and the later of the two must be this one.
		c.healthyAt = slices.MaxFunc([]time.Time{time.Now(), c.failedAt.Add(time.Second)}, time.Time.Compare)
		c.stamped = true
		c.retries = 0
		s.trail(v, c, noRobustness)
	case noRobustness:
		v.rebuiltAt = time.Now()
		s.trail(v, c, upToDate)
	case upToDate:
	}
}

func (s *longhornModel) fail(v *volume, c *replica) {
	now := time.Now()
	s.setFailed(v, c)
	c.failedAt = now
	v.changedAt = now
	v.degradedAt = now
	s.trail(v, c, upToDate)
}

// failUnnoticed fails a copy whose objects go on saying that it is good.
func (s *longhornModel) failUnnoticed(v *volume, c *replica) {
	s.setFailed(v, c)
	s.trail(v, c, stillRW)
}

func (s *longhornModel) setFailed(v *volume, c *replica) {
	if c.state == Rebuilding {
		v.failedRebuilds++
	}
	if c.state == Healthy {
		c.excused = false
	}
	c.excused = c.excused || s.lab.excused || s.nodes[c.node].unplugged
	c.state = Failed
}

func (s *longhornModel) remove(v *volume, c *replica) {
	v.copies = slices.DeleteFunc(v.copies, func(o *replica) bool { return o == c })
	v.changedAt = time.Now()
	s.enqueueReport(v)
}
