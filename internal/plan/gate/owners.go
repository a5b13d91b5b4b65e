package gate

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// newOwnerTimeout is how long an evicted pod's successor has to be placed, and to ask for its volume.
const newOwnerTimeout = time.Minute

type userEvicted struct {
	timer.Key
	volume string
}

type newOwnerAwaited struct {
	timer.Key
	volume string
}

// awaitNewOwners keeps this node up until the volumes of evicted pods belong to the nodes of their successors. A detached
// volume keeps its owner, and only that node's manager can attach it, until Kubernetes calls the node NotReady.
func awaitNewOwners(f Facts, mode Mode, pods PodWork) verdict.Verdict {
	v := verdict.Open()
	if mode.StopsEverything() || f.Op.Kind == ds.Rollout {
		return v
	}
	claims, shares := movingUsers(pods)
	for _, volume := range f.Cluster.Longhorn.Volumes {
		if volume.Owner != f.Self() || volume.StrictLocal || pods.KeptClaims[volume.Claim] {
			continue
		}
		userIsHere := claims[volume.Claim] || shares[volume.Name]
		if !f.Clock.Latch(userEvicted{volume: volume.Name}, userIsHere) || userIsHere {
			continue
		}
		subject := verdict.About(ds.KindVolume, volume.Ref)
		if f.LapsedOrComplete(newOwnerAwaited{volume: volume.Name}, newOwnerTimeout) {
			v.Warn(subject, ds.ReasonVolumeOwned, "no other node has asked for it, so its next attachment may wait until this node is NotReady or back",
				"see why its pod has not started elsewhere")
			continue
		}
		v.Wait(subject, ds.ReasonVolumeOwned, "only this node can attach it, until its pod's successor has asked for it on another",
			"wait; the rule lapses after "+phrase.Duration(newOwnerTimeout))
		v.Allow(newOwnerTimeout)
	}
	return v
}

// movingUsers returns the claims of the pods that will start again on a peer, and the volumes that such pods share out.
func movingUsers(pods PodWork) (claims map[model.Ref]bool, shares map[string]bool) {
	claims, shares = map[model.Ref]bool{}, map[string]bool{}
	for _, pod := range pods.Evict {
		if pod.Pinned || pod.OwnerUID == "" {
			continue
		}
		shares[pod.SharedVolume] = true
		for _, claim := range pod.Claims {
			claims[claim] = true
		}
	}
	return claims, shares
}
