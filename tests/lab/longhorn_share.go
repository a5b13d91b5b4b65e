package lab

import (
	"k8s.io/apimachinery/pkg/labels"
)

// shareManager is the NFS server of a shared volume. The volume is attached where that runs, wherever its users are.
type shareManager struct {
	pod    *podRef
	placed bool   // after its first start, the scheduler places it
	node   string // empty while it does not run
}

// stepShare runs a share manager for as long as a pod uses the volume.
func (s *longhornModel) stepShare(v *volume) {
	l := s.lab
	share := &v.share
	pod, _ := l.cachedPod(share.pod)
	gone := l.clearFailed(share.pod)
	runs := ready(pod) && pod.DeletionTimestamp == nil && l.isUp(pod.Spec.NodeName)
	switch {
	case runs:
		share.node = pod.Spec.NodeName
	case share.node != "":
		s.loseShare(v)
	}
	switch {
	case gone && v.inUse():
		next := longhornPod("share-manager", "ShareManager", v.Name, labels.Set{"longhorn.io/share-manager": v.Name})
		next.Spec.NodeName = choose(share.placed, "", v.SharedFrom)
		share.pod = l.createPod(next)
		share.placed = true
	case !gone && !v.inUse():
		l.removePod(share.pod)
	}
}

// loseShare reports harm to a VM on the share manager's own node. That VM could have moved first, and now may fail to.
func (s *longhornModel) loseShare(v *volume) {
	l := s.lab
	l.logEvent("the share manager of %s stops on %s", v.Name, v.share.node)
	if user := l.virt.vm(v.Name); user != nil && user.now.Node == v.share.node {
		l.harm(ShareCut, v.Name)
	}
	v.share.node = ""
}
