package lab

import (
	"fmt"
	"slices"
	"time"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
	corev1 "k8s.io/api/core/v1"
)

// progressSteps is how many times a rebuild reports.
const progressSteps = 10

type volume struct {
	Volume
	wanted  int
	offline longhorn.VolumeOfflineRebuilding

	copies    []*replica
	users     map[string]*corev1.Pod // by name
	attached  string
	forUser   bool   // a pod holds the attachment, not a person or a rebuild
	migrating string // the target node
	unplaced  bool   // a copy is missing, and no node can take it

	changedAt  time.Time
	degradedAt time.Time
	created    int // copies added since the start

	version, reported int
	objects           volumeObjects
}

type replica struct {
	name, node string
	state      State
	healthyAt  time.Time
	failedAt   time.Time

	source    *replica // these three describe a rebuild
	startedAt time.Time
	steps     int
}

func (v *volume) find(match func(*replica) bool) *replica {
	if i := slices.IndexFunc(v.copies, match); i >= 0 {
		return v.copies[i]
	}
	return nil
}

func (v *volume) copyOn(node string) *replica {
	return v.find(func(c *replica) bool { return c.node == node })
}

// first returns the copy in that state that has been healthy for longest.
func (v *volume) first(state State) (found *replica) {
	for _, c := range v.copies {
		if c.state == state && (found == nil || c.healthyAt.Before(found.healthyAt)) {
			found = c
		}
	}
	return found
}

func (v *volume) count(state State) (count int) {
	for _, c := range v.copies {
		count += choose(c.state == state, 1, 0)
	}
	return count
}

// touch has the volume's objects written again.
func (s *storage) touch(v *volume) {
	v.version++
	s.reports.Add(v)
	s.lab.wakeModels()
}

func (s *storage) fail(v *volume, c *replica) {
	now := time.Now()
	c.state, c.failedAt, v.changedAt, v.degradedAt = Failed, now, now, now
	s.touch(v)
}

func (s *storage) remove(v *volume, c *replica) {
	v.copies, v.changedAt = slices.DeleteFunc(v.copies, func(o *replica) bool { return o == c }), time.Now()
	s.touch(v)
}

// liveCopy returns a good copy that can be read now, other than except.
func (s *storage) liveCopy(v *volume, except *replica) *replica {
	return v.find(func(c *replica) bool { return c != except && c.state == Healthy && s.serves(c.node) })
}

func (s *storage) cutRebuildFrom(v *volume, source *replica) {
	if c := v.first(Rebuilding); c != nil && c.source == source {
		s.lab.harm(RebuildCut, v.Name+" on "+c.node)
		s.fail(v, c)
	}
}

// loseCopy judges the loss of one copy, and reports whether it was the last good one.
func (s *storage) loseCopy(v *volume, c *replica) (last bool) {
	s.cutRebuildFrom(v, c)
	if last = c.state == Healthy && s.liveCopy(v, c) == nil; last {
		s.lab.harm(choose(v.attached == "", VolumeOffline, LastCopyGone), v.Name)
	}
	return last
}

// stepAttachment attaches the volume for a pod, else for a person, else for an offline rebuild.
func (s *storage) stepAttachment(v *volume) {
	node, forUser := s.userNode(v), true
	if node == "" {
		node, forUser = s.holderNode(v), false
	}
	if node != "" && s.liveCopy(v, nil) == nil {
		node = ""
	}
	if node != v.attached {
		s.attach(v, node)
	}
	v.forUser = forUser && node != ""
}

// userNode stays where it is for as long as a pod there needs the volume.
func (s *storage) userNode(v *volume) (node string) {
	for _, pod := range v.users {
		if finished(pod) || !s.serves(pod.Spec.NodeName) {
			continue
		}
		if node = pod.Spec.NodeName; node == v.attached {
			break
		}
	}
	return node
}

func (s *storage) holderNode(v *volume) string {
	if s.serves(v.AttachedTo) {
		return v.AttachedTo
	}
	// The offline rebuild's ticket goes to the volume's owner, cordoned or not.
	if v.offline == longhorn.VolumeOfflineRebuildingEnabled && v.count(Healthy) < v.wanted {
		if source := s.liveCopy(v, nil); source != nil && (v.first(Rebuilding) != nil || s.rebuildTarget(v) != "") {
			return source.node
		}
	}
	return ""
}

// attach moves the engine, which ends a rebuild. An empty node detaches.
func (s *storage) attach(v *volume, node string) {
	if c := v.first(Rebuilding); c != nil && v.attached != "" {
		if v.forUser && !s.managers[c.node].node.history.Cordoned {
			s.lab.harm(RebuildCut, v.Name+" was detached")
		}
		s.fail(v, c)
	}
	v.attached, v.migrating, v.changedAt = node, "", time.Now()
	for _, c := range v.copies {
		// Only now does Longhorn find out about a copy on a node that is away.
		if node != "" && c.state != Failed && !s.serves(c.node) {
			s.fail(v, c)
		}
	}
	for _, pod := range v.users {
		s.lab.kubelets.enqueue(pod)
	}
	s.touch(v)
}

// startMigration attaches the volume to a second node, which a rebuild delays.
func (s *storage) startMigration(v *volume, node string) (attached bool) {
	if v.migrating == "" && v.first(Rebuilding) == nil && s.serves(node) {
		v.migrating = node
		s.touch(v)
	}
	return v.migrating == node
}

func (s *storage) endMigration(v *volume, confirmed bool) {
	if v.migrating != "" {
		v.attached, v.migrating = choose(confirmed, v.migrating, v.attached), ""
		s.touch(v)
	}
}

// stepRebuild runs one rebuild at a time, only while attached and not migrating.
// Nothing moves until the site is up, so a slow start does not change a test.
func (s *storage) stepRebuild(v *volume) {
	if v.attached == "" || s.lab.began.Load() == nil {
		return
	}
	rebuilding, missing := v.first(Rebuilding), v.count(Healthy) < v.wanted
	if unplaced := len(v.copies) < v.wanted && s.freeNode(v) == ""; unplaced != v.unplaced {
		v.unplaced = unplaced
		s.touch(v)
	}
	switch {
	case rebuilding != nil:
		s.advance(v, rebuilding)
	case !missing:
		if c := v.first(Failed); c != nil {
			s.remove(v, c)
		}
	case v.migrating == "" && !v.Stalled && s.lab.due(v.changedAt.Add(s.lab.site.RebuildGap)):
		if node := s.rebuildTarget(v); node != "" {
			s.startRebuild(v, node)
		}
	}
}

// rebuildTarget prefers a failed copy's node. While one may yet return, no other is used.
func (s *storage) rebuildTarget(v *volume) string {
	if c := v.find(func(c *replica) bool { return c.state == Failed && s.takesCopies(c.node) }); c != nil {
		return c.node
	}
	if len(v.copies) < v.wanted || s.lab.due(v.degradedAt.Add(s.lab.site.ReplenishAfter)) {
		return s.freeNode(v)
	}
	return ""
}

func (s *storage) freeNode(v *volume) string {
	for _, node := range s.lab.site.Nodes {
		if !v.StrictLocal && v.copyOn(node) == nil && s.takesCopies(node) {
			return node
		}
	}
	return ""
}

func (s *storage) startRebuild(v *volume, node string) {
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
	c.state, c.source, c.startedAt, c.steps = Rebuilding, source, time.Now(), 0
	s.lab.note("%s starts to rebuild on %s from %s", v.Name, node, source.node)
	s.touch(v)
}

func (s *storage) advance(v *volume, c *replica) {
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
		c.state, v.changedAt = Healthy, time.Now()
		c.healthyAt = slices.MaxFunc([]time.Time{v.changedAt, c.failedAt.Add(time.Second)}, time.Time.Compare)
		s.lab.note("%s is rebuilt on %s", v.Name, c.node)
	}
	s.touch(v)
}
