package gate

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// newOwnerTimeout is how long an evicted pod's successor has to be placed, and to ask for its volume.
const newOwnerTimeout = time.Minute

type newOwnerAwaited struct {
	rule.Condition
	volume string
}

// awaitNewOwners keeps this node up until the volumes of evicted pods belong to the nodes of their successors. A detached
// volume keeps its owner, and only that node's manager can attach it, until Kubernetes calls the node NotReady.
// It returns the volumes whose pods are still to go, which the drain notes in Operation.MovingVolumes.
func awaitNewOwners(f Facts, mode Mode, pods PodWork) (moving []string, v rule.Verdict) {
	v = rule.Open()
	if mode.StopsEverything() || f.Op.Kind == ds.Rollout {
		return nil, v
	}
	for _, volume := range f.Cluster.Longhorn.Volumes {
		switch {
		case volume.Owner != f.Self() || volume.StrictLocal || pods.KeptClaims[volume.Claim]:
		case slices.ContainsFunc(pods.Evict, func(pod model.Pod) bool { return takesAlong(pod, volume) }):
			moving = append(moving, volume.Name)
		case slices.Contains(f.Op.MovingVolumes, volume.Name):
			v.Add(f.waitAtMost(newOwnerAwaited{volume: volume.Name}, newOwnerTimeout, rule.About(ds.KindVolume, volume.Ref), ds.ReasonVolumeOwned,
				"only this node can attach it until its pod's successor has asked for it on another", "see why that pod has not started"))
		}
	}
	return moving, v
}

// takesAlong reports whether the pod will have a successor on a peer, which uses the volume or shares it out.
func takesAlong(pod model.Pod, volume model.Volume) bool {
	uses := slices.Contains(pod.Claims, volume.Claim) || pod.SharedVolume == volume.Name
	return uses && !pod.Pinned && pod.OwnerUID != ""
}
