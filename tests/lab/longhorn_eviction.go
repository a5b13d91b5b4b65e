package lab

import (
	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
)

// onNode takes over what others may change in Longhorn's Node.
func (s *longhornModel) onNode(object *longhorn.Node, _ bool) {
	defer s.lab.lock()()
	m := s.managers[object.Name]
	m.refusesCopies = !object.Spec.AllowScheduling
	if m.evicting == object.Spec.EvictionRequested {
		return
	}
	m.evicting = object.Spec.EvictionRequested
	s.lab.logEvent("Longhorn %s the copies on %s", choose(m.evicting, "evicts", "no longer evicts"), object.Name)
}

// takesCopies reports whether a rebuild may go to the node.
func (s *longhornModel) takesCopies(node string) bool {
	return s.schedulable(node) && !s.managers[node].refusesCopies
}

// evictedCopy returns a good copy that has to leave its node, or nil. It is deleted once the volume has its count without it.
func (s *longhornModel) evictedCopy(v *volume) *replica {
	return v.find(func(c *replica) bool { return c.state == Healthy && s.managers[c.node].evicting })
}

// keptCopies counts the good copies that are to stay.
func (s *longhornModel) keptCopies(v *volume) (count int) {
	for _, c := range v.copies {
		if c.state == Healthy && !s.managers[c.node].evicting {
			count++
		}
	}
	return count
}
