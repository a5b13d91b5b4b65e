package restore

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// recreatePods makes the pods without a controller again that the agent has evicted.
func (r *restorer) recreatePods() rule.Verdict {
	return restoreEach(&r.journal.SavedPods, r.recreatePod)
}

// recreatePod is open once the pod exists. The record has the only copy of its manifest, so a creation that fails is tried for ever.
func (r *restorer) recreatePod(saved model.SavedPod) rule.Verdict {
	v := rule.Working(rule.About(ds.KindPod, saved.Ref), ds.ReasonRestoring, "it is created again")
	i := slices.IndexFunc(r.Cluster.Pods, func(pod model.Pod) bool { return pod.UID == saved.UID })
	switch {
	case i < 0:
		create := model.CreatePod{SavedPod: saved}
		attempt := r.queue.RunToSuccess(create, saved.UID, rule.MaxBackoff)
		if attempt.NotFound {
			r.queue.Announce(model.WarningEvent("PodNotCreated", saved.String()+" is not created again, since its namespace has been deleted"))
		}
		if attempt.Succeeded() || attempt.NotFound {
			return rule.Open()
		}
		v.Add(rule.Failure(create, attempt))
	case !r.Cluster.Pods[i].Terminating:
		// The eviction was recorded, but may never have been sent. A watch that lags would show the same.
		return r.queue.Confirm(model.ScopeAll)
	}
	return v
}
