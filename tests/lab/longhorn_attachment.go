package lab

import (
	"time"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
)

// stepAttachment attaches the volume for a pod, else for a person, else for an offline rebuild.
func (s *longhornModel) stepAttachment(v *volume) {
	node := s.userNode(v)
	forUser := node != ""
	if !forUser {
		node = s.nodeWithoutUser(v)
	}
	if node != "" && s.liveCopy(v, nil) == nil {
		node = ""
	}
	if node != v.attached {
		s.attach(v, node)
	}
	v.forUser = forUser && node != ""
}

// userNode is where the volume is attached for its pods, if anywhere.
func (s *longhornModel) userNode(v *volume) string {
	var node string
	switch {
	case v.SharedFrom != "":
		node = v.share.node
	case s.attacherRuns:
		node = s.podNode(v)
	case v.forUser: // without the CSI attacher, nothing asks Longhorn to attach or detach
		node = v.attached
	}
	return choose(s.managerRuns(node), node, "")
}

// podNode stays where it is for as long as a pod there needs the volume.
func (s *longhornModel) podNode(v *volume) (node string) {
	for _, pod := range v.users {
		if finished(pod) || !s.managerRuns(pod.Spec.NodeName) {
			continue
		}
		node = pod.Spec.NodeName
		if node == v.attached {
			break
		}
	}
	return node
}

// nodeWithoutUser is where a volume that no pod uses is attached, if anywhere.
func (s *longhornModel) nodeWithoutUser(v *volume) string {
	if s.managerRuns(v.AttachedTo) {
		return v.AttachedTo
	}
	// The ticket of an offline rebuild or an eviction goes to the volume's owner, cordoned or not.
	source := s.liveCopy(v, nil)
	evicts := s.evictedCopy(v) != nil
	missing := s.keptCopies(v) < v.wanted
	switch {
	case source == nil:
		return ""
	case !missing:
		return choose(evicts, source.node, "")
	case evicts || v.offline == longhorn.VolumeOfflineRebuildingEnabled:
		return choose(v.first(Rebuilding) != nil || s.rebuildTarget(v) != "", source.node, "")
	default:
		return ""
	}
}

// attach moves the engine, which ends a rebuild. An empty node detaches.
func (s *longhornModel) attach(v *volume, node string) {
	if c := v.first(Rebuilding); c != nil && v.attached != "" {
		if v.forUser && !s.managers[c.node].node.history.Cordoned {
			s.lab.harm(RebuildCut, v.Name+" was detached")
		}
		s.fail(v, c)
	}
	v.attached = node
	v.migrating = ""
	v.changedAt = time.Now()
	for _, c := range v.copies {
		// Only now does Longhorn find out about a copy on a node that is away.
		if node != "" && c.state != Failed && !s.managerRuns(c.node) {
			s.fail(v, c)
		}
	}
	for _, pod := range v.users {
		s.lab.kubelets.enqueue(pod)
	}
	s.enqueueReport(v)
}

// attachTarget attaches the volume to a migration's target as well, and reports whether that is done. A rebuild delays it.
func (s *longhornModel) attachTarget(v *volume, node string) bool {
	if v.SharedFrom != "" {
		return v.reaches(node)
	}
	if v.migrating == "" && v.first(Rebuilding) == nil && s.managerRuns(node) && s.attacherRuns {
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
		v.attached = v.migrating
	}
	v.migrating = ""
	s.enqueueReport(v)
}
