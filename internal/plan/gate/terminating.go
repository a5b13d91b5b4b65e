package gate

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type podTerminating struct {
	rule.Condition
	uid string
}

// checkTermination gives a pod that is shutting down its grace period. Once it has outlasted that by
// drain.stallTimeout it is hung: only the reboot will clear it, so it holds nothing up.
func checkTermination(f *Facts, pod model.Pod) (hung bool, v rule.Verdict) {
	v = rule.Open()
	if !pod.Terminating {
		return false, v
	}
	subject := rule.About(ds.KindPod, pod.Ref)
	overdue := f.LapsedOrComplete(podTerminating{uid: pod.UID}, pod.GracePeriod+f.Config.StallTimeout)
	// A guest may still run in a launcher, and no reboot follows a rollout.
	mustEnd := pod.Role == model.Launcher || f.Op.Kind == ds.Rollout
	if !overdue || mustEnd {
		v.Reached(subject, "terminating", 1)
		v.Allow(pod.GracePeriod)
		return false, v
	}
	v.Warn(subject, ds.ReasonPodHung, "it has not ended within its grace period and drain.stallTimeout, so it is not waited for",
		"see its events; a dead mount is the usual cause")
	return true, v
}
