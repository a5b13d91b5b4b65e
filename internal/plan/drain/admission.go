package drain

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// dryRunValidFor is how old the dry run of a VMI's or a pod's creation may be when that is stopped.
const dryRunValidFor = 5 * time.Second

// awaitAdmission is open if the dry run of the subject's creation has just succeeded. The admitter is what to check if it fails.
func (d *drainer) awaitAdmission(dryRun model.Action, subject rule.Subject, stopping ds.Reason, admitter string) rule.Verdict {
	d.queue.Poll(dryRun, d.Op.ID, dryRunValidFor)
	v := rule.Open()
	switch last := d.LastAttempt(dryRun); {
	case last.Failed():
		v.Wait(subject, ds.ReasonCannotRestart, "it is not stopped while the dry run of its creation fails: "+last.Err, "it is tried again by itself; check "+admitter)
	case !last.Succeeded() || d.Clock.Passed(last.Ended+dryRunValidFor):
		v.InProgress(subject, stopping, "it is stopped after a dry run of its creation")
	}
	return v
}
