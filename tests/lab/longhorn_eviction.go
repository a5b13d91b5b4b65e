package lab

import (
	"time"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
)

// onNode takes over what others may change in Longhorn's Node.
func (s *longhornModel) onNode(object *longhorn.Node, deleted bool) {
	defer s.lab.lock()()
	m := s.nodes[object.Name]
	if deleted || object.UID != m.object.uid {
		return
	}
	m.refusesCopies = !object.Spec.AllowScheduling
	evicts := object.Spec.EvictionRequested
	if evicts == !m.evictsSince.IsZero() {
		return
	}
	m.evictsSince = choose(evicts, time.Now(), time.Time{})
	s.lab.logEvent("Longhorn %s the copies on %s", choose(evicts, "evicts", "no longer evicts"), object.Name)
}

// stepEviction marks the copies that have to leave. A node's request reaches them late, and a cordon at once.
func (s *longhornModel) stepEviction(v *volume) {
	for _, c := range v.copies {
		m := s.nodes[c.node]
		requested := !m.evictsSince.IsZero() && s.lasted(m.evictsSince, s.times.EvictionRequest)
		drained := s.lab.site.EvictLastCopies && m.node.history.Cordoned && (c.evicted || s.isLastCopy(v, c))
		if evicted := requested || drained; evicted != c.evicted {
			c.evicted = evicted
			s.enqueueReport(v)
		}
	}
}

// evictedCopy returns a good copy that has to leave its node, or nil. It is deleted once the volume has its count without it.
func (v *volume) evictedCopy() *replica {
	return v.find(func(c *replica) bool { return c.state == Healthy && c.evicted })
}

// keptCopies counts the copies that the engine takes for good, and that are to stay.
func (v *volume) keptCopies() (count int) {
	for _, c := range v.copies {
		if c.mode() == Healthy && !c.evicted {
			count++
		}
	}
	return count
}
