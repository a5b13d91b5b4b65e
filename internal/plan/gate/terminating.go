package gate

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type podTerminating struct {
	timer.Key
	uid string
}

// terminatingPods gives each pod that is shutting down its grace period. It returns
// the UIDs of those that have outlasted it by drain.stallTimeout: only the reboot
// will clear them, so they hold nothing up. A launcher is never one, since a guest may still run in it.
func terminatingPods(f Facts) (hung map[string]bool, v verdict.Verdict) {
	hung = map[string]bool{}
	v = verdict.Open()
	for _, pod := range f.Cluster.Pods {
		if !pod.Terminating || pod.Role == model.Resident {
			continue
		}
		subject := verdict.About(ds.KindPod, pod.Ref)
		overdue := f.Clock.Lasted(podTerminating{uid: pod.UID}, pod.GracePeriod+f.Config.StallTimeout)
		if !overdue || pod.Role == model.Launcher {
			v.Reached(subject, "terminating", 1)
			v.Allow(pod.GracePeriod)
			continue
		}
		hung[pod.UID] = true
		v.Warn(subject, ds.ReasonPodHung, "it has outlasted its grace period by "+phrase.Duration(f.Config.StallTimeout)+", so it is not waited for",
			"see its events; a dead mount is the usual cause")
	}
	return hung, v
}
