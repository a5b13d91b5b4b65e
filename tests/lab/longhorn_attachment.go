package lab

import (
	"time"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
)

// stage is how far a volume's attachment has got.
type stage int

const (
	detached      stage = iota
	attaching           // it waits for the instance managers of its copies
	engineStarted       // it is attached, and the engine lists no replica yet
	attached
	engineLost // its objects still say attached
	faulted    // its owner has noticed that
	detaching
)

// PauseAttachments keeps detached volumes from being attached for a pod, as if its ticket were late, or lets them again.
func (l *Lab) PauseAttachments(paused bool) {
	defer l.lockAndWake()()
	l.storage.ticketsPaused = paused
}

func (s *longhornModel) enter(v *volume, next stage) {
	v.stage = next
	v.stageAt = time.Now()
	v.changedAt = v.stageAt
	s.enqueueReport(v)
}

// stepOwner leaves a volume with its owner, also one that is cordoned or off, until Kubernetes calls that node not Ready.
func (s *longhornModel) stepOwner(v *volume) {
	m := s.nodes[v.owner]
	if m == nil || !m.node.readyInAPI() && !m.manager.runs() {
		s.setOwner(v, s.runningManager())
	}
}

func (s *longhornModel) setOwner(v *volume, node string) {
	if node == v.owner {
		return
	}
	v.owner = node
	for _, c := range v.copies {
		c.resetBackoff() // it was in the memory of the manager before
	}
	s.enqueueReport(v)
}

func (s *longhornModel) stepAttachment(v *volume) {
	node, forUser := s.ticket(v)
	times := s.times
	switch v.stage {
	case detached:
		if node != "" && s.ticketHasArrived(v, forUser) {
			v.forUser = forUser
			s.beginAttaching(v, node)
		}
	case attaching:
		switch {
		case node != v.node:
			s.stopEngine(v, detaching)
		case s.startCopies(v) && s.shownFor(v, v.stageAt, times.Attach):
			s.startEngine(v)
		}
	case engineStarted, attached:
		switch {
		case node != v.node:
			if !v.trails() && s.lasted(v.rebuiltAt, times.RebuildTicket) {
				s.stopEngine(v, detaching)
			}
			return
		case v.stage == engineStarted && s.shownFor(v, v.stageAt, times.ModeMap):
			s.enter(v, attached)
		}
		v.forUser = forUser
	case engineLost:
		s.enter(v, faulted)
	case faulted:
		if s.shownFor(v, v.stageAt, times.Faulted) {
			s.enter(v, detaching)
		}
	case detaching:
		if s.shownFor(v, v.stageAt, times.Detach) {
			s.endDetaching(v)
		}
	}
}

func (s *longhornModel) ticketHasArrived(v *volume, forUser bool) bool {
	if forUser {
		return !s.ticketsPaused && s.shownFor(v, v.stageAt, s.times.NextTicket)
	}
	return s.shownFor(v, v.changedAt, s.times.OfflineTicket)
}

// beginAttaching hands the volume to the node's manager. Only now does Longhorn find out about a copy
// on a node that is away, unless that node's InstanceManager still says running.
func (s *longhornModel) beginAttaching(v *volume, node string) {
	v.node = node
	s.setOwner(v, node)
	for _, c := range v.copies {
		im := &s.nodes[c.node].instances
		if c.state != Failed && !im.running && im.shown != longhorn.InstanceManagerStateRunning {
			s.fail(v, c)
		}
	}
	s.enter(v, attaching)
}

// startCopies reports whether all copies run. One whose instance manager went down
// with the host is awaited, and not failed, for as long as its Node is Ready.
func (s *longhornModel) startCopies(v *volume) bool {
	all := true
	for _, c := range v.copies {
		m := s.nodes[c.node]
		switch {
		case c.state == Failed || m.instances.running:
		case m.instances.lostPower && m.node.readyInAPI():
			all = false
		default:
			s.fail(v, c)
		}
	}
	return all
}

func (s *longhornModel) startEngine(v *volume) {
	v.attached = v.node
	for _, pod := range v.users {
		s.lab.kubelets.enqueue(pod)
	}
	s.enter(v, engineStarted)
}

// stopEngine ends a rebuild too.
func (s *longhornModel) stopEngine(v *volume, next stage) {
	if c := v.first(Rebuilding); c != nil && v.attached != "" {
		if v.forUser && !s.nodes[c.node].node.history.Cordoned {
			s.lab.harm(RebuildCut, v.Name+" was detached")
		}
		s.fail(v, c)
	}
	v.attached = ""
	v.migrating = ""
	v.forUser = false
	s.enter(v, next)
}

func (s *longhornModel) endDetaching(v *volume) {
	v.node = ""
	for _, c := range v.copies {
		for c.lag != upToDate {
			s.catchUp(v, c)
		}
	}
	s.enter(v, detached)
}

// attachTarget attaches the volume to a migration's target as well, and reports whether that is done. A rebuild delays it.
func (s *longhornModel) attachTarget(v *volume, node string) bool {
	if v.SharedFrom != "" {
		return v.reaches(node)
	}
	if v.migrating == "" && v.stage == attached && v.first(Rebuilding) == nil && s.runsInstances(node) && s.attacherRuns {
		v.migrating = node
		s.enqueueReport(v)
	}
	return v.migrating == node
}

func (s *longhornModel) endMigration(v *volume, confirmed bool) {
	if v.migrating == "" {
		return
	}
	if confirmed {
		v.node = v.migrating
		v.attached = v.migrating
		s.setOwner(v, v.migrating)
	}
	v.migrating = ""
	s.enqueueReport(v)
}
