package drain

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// saveAndEvict stops the pods that only the agent can make again, each once a dry run has just shown that it can.
func (d *drainer) saveAndEvict() verdict.Verdict {
	v := verdict.Open()
	var saved []model.Pod
	for _, pod := range d.report.Work.Pods.Remake {
		if !pod.Terminating {
			if admitted := d.awaitPodDryRun(pod); !admitted.IsOpen() {
				v.Add(admitted)
				continue
			}
			d.savePod(pod.Saved())
		}
		saved = append(saved, pod)
	}
	v.Add(d.evict(saved, unpaced))
	return v
}

func (d *drainer) awaitPodDryRun(pod model.Pod) verdict.Verdict {
	dryRun := model.DryRunCreatePod{SavedPod: pod.Saved()}
	d.queue.Poll(dryRun, d.Op.ID, dryRunValidFor)
	subject := verdict.About(ds.KindPod, pod.Ref)
	v := verdict.Open()
	switch last := d.LastAttempt(dryRun); {
	case last.Failed():
		v.Wait(subject, ds.ReasonCannotRestart, "it is not stopped while the dry run of its creation fails: "+last.Err, "it is tried again by itself; check the admission webhooks")
	case !last.Succeeded() || d.Clock.Passed(last.Ended+dryRunValidFor):
		v.InProgress(subject, ds.ReasonEvicting, "it is stopped after a dry run of its creation")
	}
	return v
}

// savePod replaces what was saved under that name before.
func (d *drainer) savePod(pod model.SavedPod) {
	if i := slices.IndexFunc(d.journal.SavedPods, func(earlier model.SavedPod) bool { return earlier.Ref == pod.Ref }); i >= 0 {
		d.journal.SavedPods[i] = pod
	} else {
		d.journal.SavedPods = append(d.journal.SavedPods, pod)
	}
}
