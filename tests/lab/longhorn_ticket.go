package lab

import (
	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
)

// ticket says where the volume is wanted: by a pod, else by a person, else for an offline rebuild or an eviction.
func (s *longhornModel) ticket(v *volume) (node string, forUser bool) {
	if s.liveCopy(v, nil) == nil {
		return "", false
	}
	if node := s.userNode(v); node != "" {
		return node, true
	}
	if s.runsInstances(v.AttachedTo) {
		return v.AttachedTo, false
	}
	// Longhorn's own tickets go to the volume's owner, cordoned or not.
	return choose(s.wantsEngine(v) && s.runsInstances(v.owner), v.owner, ""), false
}

// userNode is where the volume is wanted for its pods, if anywhere.
func (s *longhornModel) userNode(v *volume) string {
	var node string
	switch {
	case v.SharedFrom != "":
		node = v.share.node
	case s.attacherRuns:
		node = s.podNode(v)
	case v.forUser: // without the CSI attacher, nothing asks Longhorn to attach or detach
		node = v.node
	}
	return choose(s.runsInstances(node), node, "")
}

// podNode stays where it is for as long as a pod there needs the volume.
func (s *longhornModel) podNode(v *volume) (node string) {
	for _, pod := range v.users {
		if finished(pod) || !s.runsInstances(pod.Spec.NodeName) {
			continue
		}
		node = pod.Spec.NodeName
		if node == v.node {
			break
		}
	}
	return node
}

// wantsEngine reports whether Longhorn attaches the volume by itself, to rebuild or to evict a copy.
func (s *longhornModel) wantsEngine(v *volume) bool {
	evicts := v.evictedCopy() != nil
	switch {
	case v.keptCopies() >= v.wanted:
		return evicts
	case evicts || v.offline == longhorn.VolumeOfflineRebuildingEnabled:
		return v.first(Rebuilding) != nil || s.rebuildTarget(v) != "" || s.freeNode(v) != ""
	default:
		return false
	}
}

// stepOfflineRebuilding fails the intact copy of a detached volume as soon as its node is not Ready.
func (s *longhornModel) stepOfflineRebuilding(v *volume) {
	if v.stage != detached || v.offline != longhorn.VolumeOfflineRebuildingEnabled || s.liveCopy(v, nil) == nil {
		return
	}
	for _, c := range v.copies {
		m := s.nodes[c.node]
		if c.state != Healthy || m.shown.notReady != longhorn.NodeConditionReasonKubernetesNodeNotReady {
			continue
		}
		if !m.unplugged {
			s.lab.harm(IntactCopyFailed, v.Name+" on "+c.node)
		}
		s.fail(v, c)
	}
}
