package lab

import (
	"fmt"
	"slices"
	"time"
)

const (
	// progressSteps is how many times a rebuild reports. The last says 99%.
	progressSteps = 10
	// maxRetries is how often a failed replica is reused. A new one starts with this count, so it is never reused.
	maxRetries = 5
)

// stepRebuild runs one rebuild at a time, only while attached and not migrating.
// Nothing moves until the site is up, so a slow start does not change a test.
func (s *longhornModel) stepRebuild(v *volume) {
	if v.stage != attached || s.lab.began.Load() == nil {
		return
	}
	for _, c := range v.copies {
		if c.lag != upToDate && s.shownFor(v, c.lagAt, choose(c.lag == stillRW, s.times.DeadReplica, s.times.HealthyAt)) {
			s.catchUp(v, c)
		}
	}
	if unplaced := len(v.copies) < v.wanted && s.freeNode(v) == ""; unplaced != v.unplaced {
		v.unplaced = unplaced
		s.enqueueReport(v)
	}
	rebuilding := v.first(Rebuilding)
	// A failed copy stays, also if the volume has its count without it, unless it is of no more use.
	useless := v.find(func(c *replica) bool { return c.shownFailed() && (c.retries >= maxRetries || c.evicted) })
	switch {
	case rebuilding != nil && rebuilding.source == nil:
		s.addToEngine(v, rebuilding)
	case rebuilding != nil:
		s.advance(v, rebuilding)
	case useless != nil:
		s.remove(v, useless)
	case v.keptCopies() >= v.wanted:
		if c := v.evictedCopy(); c != nil && !v.trails() {
			s.lab.logEvent("the copy of %s on %s is evicted", v.Name, c.node)
			s.remove(v, c)
		}
	case v.migrating == "" && !v.Stalled && !v.trails() && s.shownFor(v, v.changedAt, s.times.Reaction):
		if node := s.rebuildTarget(v); node != "" {
			s.startCopy(v, node)
		}
	}
}

// takesCopies reports whether a rebuild may go to the node.
func (s *longhornModel) takesCopies(node string) bool {
	return s.seemsToTakeCopies(node) && s.runsInstances(node)
}

func (s *longhornModel) seemsToTakeCopies(node string) bool {
	m := s.nodes[node]
	return m.shown.diskReady && !m.node.history.Cordoned && !m.refusesCopies
}

// reuses reports whether Longhorn would take a failed copy up again. It also tries
// that when a cordon is lifted while its Node still says Ready from the boot before.
func (s *longhornModel) reuses(c *replica) bool {
	history := &s.nodes[c.node].node.history
	uncordonedEarly := !s.managerRuns(c.node) && history.FreedAt.After(history.OffAt)
	return c.shownFailed() && c.retries < maxRetries && (s.takesCopies(c.node) || s.seemsToTakeCopies(c.node) && uncordonedEarly)
}

// rebuildTarget prefers a failed copy's node. While one may yet return, no other is used.
func (s *longhornModel) rebuildTarget(v *volume) string {
	reusable := slices.DeleteFunc(slices.Clone(v.copies), func(c *replica) bool { return !s.reuses(c) })
	if len(reusable) > 0 {
		return slices.MinFunc(reusable, func(a, b *replica) int { return a.reusableAt.Compare(b.reusableAt) }).node
	}
	if len(v.copies) < v.wanted || v.evictedCopy() != nil || s.lab.due(v.degradedAt.Add(s.lab.site.ReplenishAfter)) {
		return s.freeNode(v)
	}
	return ""
}

func (s *longhornModel) freeNode(v *volume) string {
	for _, node := range s.lab.site.Nodes {
		if !v.StrictLocal && v.copyOn(node) == nil && s.takesCopies(node) {
			return node
		}
	}
	return ""
}

// startCopy reuses the node's failed replica, or makes a new one. The engine does not know of it yet.
func (s *longhornModel) startCopy(v *volume, node string) {
	c := v.copyOn(node)
	switch {
	case c == nil:
		v.created++
		c = &replica{name: fmt.Sprintf("%s-r-%s-%d", v.Name, node, v.created), node: node, retries: maxRetries}
		v.copies = append(v.copies, c)
	case s.lab.due(c.reusableAt):
		c.retries++
		c.backoff = min(max(2*c.backoff, s.times.ReuseBackoff), 3*s.times.ReuseBackoff)
		c.reusableAt = time.Now().Add(c.backoff)
	default:
		return
	}
	c.state = Rebuilding
	c.stamped = false
	c.source = nil
	c.startedAt = time.Now()
	s.enqueueReport(v)
}

// addToEngine starts the transfer, from when the engine lists the replica as WO.
func (s *longhornModel) addToEngine(v *volume, c *replica) {
	runs := s.runsInstances(c.node)
	if !s.shownFor(v, c.startedAt, choose(runs, s.times.RebuildStart, s.times.Reaction)) {
		return
	}
	if !runs || v.count(Healthy) == 0 || v.failedRebuilds < v.FailFirst {
		s.lab.logEvent("the copy of %s on %s fails again, and Longhorn backs off", v.Name, c.node)
		s.fail(v, c)
		return
	}
	c.source = s.source(v)
	c.startedAt = time.Now()
	c.steps = 0
	s.lab.logEvent("%s starts to rebuild on %s from %s", v.Name, c.node, c.source.node)
	s.enqueueReport(v)
}

// source may be any good copy, so it is the one that suits a drain least: one on a cordoned node, else the newest.
func (s *longhornModel) source(v *volume) *replica {
	good := slices.DeleteFunc(slices.Clone(v.copies), func(c *replica) bool { return c.state != Healthy })
	if i := slices.IndexFunc(good, func(c *replica) bool { return s.nodes[c.node].node.history.Cordoned }); i >= 0 {
		return good[i]
	}
	return slices.MaxFunc(good, func(a, b *replica) int { return a.healthyAt.Compare(b.healthyAt) })
}

func (s *longhornModel) advance(v *volume, c *replica) {
	if c.startedAt.IsZero() {
		c.startedAt = time.Now()
	}
	switch {
	case c.steps < progressSteps:
		if s.lasted(c.startedAt, v.RebuildTime*time.Duration(c.steps+1)/progressSteps) {
			c.steps++
			s.enqueueReport(v)
		}
	case !s.paused && s.shownFor(v, c.startedAt, v.RebuildTime+s.times.RebuildEnd):
		c.state = Healthy
		c.resetBackoff()
		v.changedAt = time.Now()
		s.lab.logEvent("%s is rebuilt on %s", v.Name, c.node)
		s.trail(v, c, noHealthyAt)
	}
}
