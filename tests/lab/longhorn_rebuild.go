package lab

import (
	"fmt"
	"slices"
	"time"
)

// progressSteps is how many times a rebuild reports.
const progressSteps = 10

// stepRebuild runs one rebuild at a time, only while attached and not migrating.
// Nothing moves until the site is up, so a slow start does not change a test.
func (s *longhornModel) stepRebuild(v *volume) {
	if v.attached == "" || s.lab.began.Load() == nil {
		return
	}
	rebuilding := v.first(Rebuilding)
	missing := s.keptCopies(v) < v.wanted
	if unplaced := len(v.copies) < v.wanted && s.freeNode(v) == ""; unplaced != v.unplaced {
		v.unplaced = unplaced
		s.enqueueReport(v)
	}
	switch {
	case rebuilding != nil:
		s.advance(v, rebuilding)
	case !missing:
		if c := v.first(Failed); c != nil {
			s.remove(v, c)
		}
		if c := s.evictedCopy(v); c != nil {
			s.lab.logEvent("the copy of %s on %s is evicted", v.Name, c.node)
			s.remove(v, c)
		}
	case v.migrating == "" && !v.Stalled && s.lab.due(v.changedAt.Add(s.lab.site.RebuildGap)):
		if node := s.rebuildTarget(v); node != "" {
			s.startRebuild(v, node)
		}
	}
}

// rebuildTarget prefers a failed copy's node. While one may yet return, no other is used.
func (s *longhornModel) rebuildTarget(v *volume) string {
	if c := v.find(func(c *replica) bool { return c.state == Failed && s.takesCopies(c.node) }); c != nil {
		return c.node
	}
	if len(v.copies) < v.wanted || s.evictedCopy(v) != nil || s.lab.due(v.degradedAt.Add(s.lab.site.ReplenishAfter)) {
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

func (s *longhornModel) startRebuild(v *volume, node string) {
	source := v.first(Healthy)
	if source == nil || !s.lab.due(s.managers[node].since.Add(s.lab.site.RebuildGap)) {
		return
	}
	c := v.copyOn(node)
	if c == nil {
		v.created++
		c = &replica{name: fmt.Sprintf("%s-r-%s-%d", v.Name, node, v.created), node: node}
		v.copies = append(v.copies, c)
	}
	c.state = Rebuilding
	c.source = source
	c.startedAt = time.Now()
	c.steps = 0
	s.lab.logEvent("%s starts to rebuild on %s from %s", v.Name, node, source.node)
	s.enqueueReport(v)
}

func (s *longhornModel) advance(v *volume, c *replica) {
	if c.startedAt.IsZero() {
		c.startedAt = time.Now()
	}
	last := c.steps == progressSteps-1
	if last && s.paused || !s.lab.due(c.startedAt.Add(v.RebuildTime*time.Duration(c.steps+1)/progressSteps)) {
		return
	}
	c.steps++
	if last {
		// The stamps count in seconds, and the later of the two must be this one.
		c.state = Healthy
		v.changedAt = time.Now()
		c.healthyAt = slices.MaxFunc([]time.Time{v.changedAt, c.failedAt.Add(time.Second)}, time.Time.Compare)
		s.lab.logEvent("%s is rebuilt on %s", v.Name, c.node)
	}
	s.enqueueReport(v)
}
