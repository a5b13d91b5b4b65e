package gate

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type transferRunning struct {
	timer.Key
	uid string
}

// awaitTransfer gives a pod that copies an image or a disk time to finish. It
// shows no progress and may wait for a client for ever, so the wait lapses.
func awaitTransfer(f *Facts, pod model.Pod) verdict.Verdict {
	v := verdict.Open()
	if pod.Transfer == "" || pod.Terminating || f.hurries() || f.Op.Kind == ds.Rollout && !f.rolloutEvicts(pod) {
		return v
	}
	subject := verdict.About(ds.KindPod, pod.Ref)
	limit := f.Config.StallTimeout
	if f.LapsedOrComplete(transferRunning{uid: pod.UID}, limit) {
		v.Warn(subject, ds.ReasonTransferRunning, string(pod.Transfer)+" is no longer waited for, and is cut short",
			"start it again if it does not do so by itself; holds.podSelectors would wait for it to the end")
		return v
	}
	v.Wait(subject, ds.ReasonTransferRunning, string(pod.Transfer)+" runs in it", "wait; the rule lapses after "+phrase.Duration(limit))
	v.Allow(limit)
	return v
}
