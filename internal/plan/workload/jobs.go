package workload

import (
	"cmp"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file is about the pods that end by themselves, and that the drain waits for under the cordon.

// isNeverEvicted reports whether the pod must finish. As with a hold, that ends once the requests have been answered.
func (f *node) isNeverEvicted(pod model.Pod) bool {
	return f.MustFinish(pod) != "" && !pod.Terminating && f.Demand.Unanswered && !f.Hurries()
}

// awaitUnfinished waits for those pods. The drain steps aside for one that takes too long,
// so that the other nodes can go. Each try waits twice as long as the last, so that long jobs cannot starve the node.
func (d *actor) awaitUnfinished() rule.Verdict {
	v := rule.Open()
	for _, pod := range d.pods.at(first, await) {
		if d.isNeverEvicted(*pod) {
			v.Wait(rule.About(ds.KindPod, pod.Ref), ds.ReasonPodMustFinish, d.MustFinish(*pod)+", and the cordon keeps new jobs away", "let it finish, or delete it")
			v.Allow(rule.Backoff(d.Op.Stall.Count+1, d.Config.JobTimeout, d.Config.DrainTimeout))
		}
	}
	return v
}

// isProtectedJob reports whether the pod runs to an end, and asks not to be disrupted. When the whole site stops, so does whatever it needs.
func (f *node) isProtectedJob(pod model.Pod) bool {
	asks := pod.NotSafeToEvict || pod.DoNotDisruptUntil.After(f.Clock.Now().Wall)
	hasBegun := !pod.Pending || pod.Initializing
	return asks && pod.EndsByItself && hasBegun && !pod.Terminating && f.Mode != rule.SiteShutdown
}

// awaitProtectedJob waits for one, and reports true, until its limit. That runs from when the job is first seen under the cordon.
// It is on record, so that neither a restart nor a window which is shorter than the limit starts it again.
func (s *surveyor) awaitProtectedJob(pod model.Pod) bool {
	subject, limit := rule.About(ds.KindPod, pod.Ref), s.Config.JobTimeout
	if s.jobsAwaited == nil {
		s.jobsAwaited = map[string]time.Duration{}
	}
	s.jobsAwaited[pod.UID] = cmp.Or(s.Op.JobsAwaited[pod.UID], s.Clock.Now().Up)
	if s.Clock.Passed(s.jobsAwaited[pod.UID]+limit) || s.Complete {
		s.verdict.Warn(subject, ds.ReasonJobRunning, "it asks not to be disrupted, but is no longer waited for",
			"raise drain.jobTimeout, or match it with holds.podSelectors")
		return false
	}
	s.Clock.WakeIn(pod.DoNotDisruptUntil.Sub(s.Clock.Now().Wall))
	s.verdict.Wait(subject, ds.ReasonJobRunning, "it ends by itself, and asks not to be disrupted",
		"let it finish, or delete it; under the cordon it is waited for "+phrase.Duration(limit))
	s.verdict.Allow(limit)
	return true
}
