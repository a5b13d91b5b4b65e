package gate

import (
	"maps"

	"github.com/zedkube/zedkube/internal/model"
)

// podHistory spots a controller that puts its pods on this node despite the
// cordon, against which evicting would never end.
type podHistory struct {
	// rounds counts, by owner, the generations of its pods that have been evicted.
	rounds map[string]int
	// generation is, by pod, its owner's count when the pod was first seen.
	generation map[string]int
	// early has the UIDs of the pods that were here when the cordon took effect.
	early map[string]bool
}

// next returns the history with the pods that are here now.
func (h podHistory) next(f *Facts) podHistory {
	next := podHistory{rounds: map[string]int{}, generation: map[string]int{}}
	if !f.Op.Cordoned {
		return next
	}
	maps.Copy(next.rounds, h.rounds)
	next.early = h.early
	if self := f.Cluster.Self; next.early == nil && (self.Unschedulable || self.Tainted) {
		next.early = map[string]bool{}
		for _, pod := range f.Cluster.Pods {
			next.early[pod.UID] = true
		}
	}
	for _, pod := range f.Cluster.Pods {
		if pod.OwnerUID == "" {
			continue
		}
		generation, seen := h.generation[pod.UID]
		if !seen {
			generation = h.rounds[pod.OwnerUID]
		}
		next.generation[pod.UID] = generation
		evicted := f.LastAttempt(model.RemovePod{Ref: pod.Ref, UID: pod.UID}).Version != ""
		if evicted {
			next.rounds[pod.OwnerUID] = max(next.rounds[pod.OwnerUID], generation+1)
		}
	}
	return next
}

func (h podHistory) keepsReturning(pod model.Pod) bool {
	// Without a toleration, the first successor may have been placed before the scheduler saw the cordon.
	generation := h.generation[pod.UID]
	return generation >= 2 || generation == 1 && pod.ToleratesCordon
}

// cameLate reports whether the pod has come to the node in spite of the cordon.
func (h podHistory) cameLate(pod model.Pod) bool { return h.early != nil && !h.early[pod.UID] }
