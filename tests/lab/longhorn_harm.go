package lab

import (
	"encoding/json"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// turnPrefix begins the Lease's annotation that holds a node's turn.
const turnPrefix = "turn.zedkube.io/"

// awaitsRebuild reports whether Longhorn is going to rebuild the copy with no help from anyone.
// That is so from the node's return on, whatever Longhorn's objects say of it meanwhile.
func (s *longhornModel) awaitsRebuild(v *volume, c *replica) bool {
	m := s.nodes[c.node]
	isBack := m.node.up.Load() && !m.node.history.Cordoned && !m.refusesCopies
	return isBack && c.state != Healthy && !c.excused && v.attached != "" && !v.Stalled && v.count(Healthy) < v.wanted
}

// onLease reports a node that has gone back to work, and frees its turn before its copies are rebuilt.
func (s *longhornModel) onLease(lease *coordinationv1.Lease, deleted bool) {
	if lease.Name != turnsLease {
		return
	}
	defer s.lab.lock()()
	for name, m := range s.nodes {
		var turn struct{ State string }
		_ = json.Unmarshal([]byte(lease.Annotations[turnPrefix+name]), &turn) // a missing or damaged entry has no state
		freed := m.returning && !deleted && (turn.State == "" || turn.State == "waiting" || turn.State == "blocked")
		m.returning = !deleted && turn.State == "returning"
		if !freed {
			continue
		}
		for _, v := range s.volumes {
			if c := v.copyOn(name); c != nil && s.awaitsRebuild(v, c) {
				s.lab.harm(RebuildSkipped, name+" has freed its turn without its copy of "+v.Name)
			}
		}
	}
}

// checkPeersRebuilt reports a good copy that goes away while another is about to be rebuilt.
func (s *longhornModel) checkPeersRebuilt(v *volume, going *replica) {
	if c := v.find(func(c *replica) bool { return s.awaitsRebuild(v, c) }); c != nil && going.state == Healthy {
		s.lab.harm(RebuildSkipped, going.node+" goes while "+c.node+" lacks its copy of "+v.Name)
	}
}

// checkOwnedVolumes reports a drained node that goes down as the owner of a volume for which a pod waits elsewhere.
// No other manager attaches that volume until the node is back, or is called not Ready.
func (s *longhornModel) checkOwnedVolumes(m *storageNode) {
	if !m.node.history.Cordoned {
		return
	}
	for _, v := range s.volumes {
		left := v.stage == detaching || v.stage == detached
		if left && v.owner == m.node.Name && s.schedulable(s.podNode(v)) && s.liveCopy(v, nil) != nil {
			s.lab.harm(VolumeStranded, v.Name)
		}
	}
}

func (s *longhornModel) cutRebuildFrom(v *volume, source *replica) {
	if c := v.first(Rebuilding); c != nil && c.source == source {
		s.lab.harm(RebuildCut, v.Name+" on "+c.node)
		s.fail(v, c)
	}
}

// loseCopy reports the harm that the loss of one copy does.
func (s *longhornModel) loseCopy(v *volume, c *replica) {
	s.cutRebuildFrom(v, c)
	if s.isLastCopy(v, c) {
		s.lab.harm(choose(v.attached == "", VolumeOffline, LastCopyGone), v.Name)
	}
}
