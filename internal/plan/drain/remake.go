package drain

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// saveAndEvict stops the pods that only the agent can make again, each once a dry run has just shown that it can.
func (d *drainer) saveAndEvict() rule.Verdict {
	v := rule.Open()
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

func (d *drainer) awaitPodDryRun(pod model.Pod) rule.Verdict {
	return d.awaitAdmission(model.DryRunCreatePod{SavedPod: pod.Saved()}, rule.About(ds.KindPod, pod.Ref), ds.ReasonEvicting, "the admission webhooks")
}

// savePod replaces what was saved under that name before.
func (d *drainer) savePod(pod model.SavedPod) {
	if i := slices.IndexFunc(d.journal.SavedPods, func(earlier model.SavedPod) bool { return earlier.Ref == pod.Ref }); i >= 0 {
		d.journal.SavedPods[i] = pod
	} else {
		d.journal.SavedPods = append(d.journal.SavedPods, pod)
	}
}
