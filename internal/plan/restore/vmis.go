package restore

import (
	"cmp"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// recreateVMIs makes the ownerless VMIs again that the agent has deleted.
func (r *restorer) recreateVMIs() rule.Verdict {
	return restoreEach(&r.journal.Deleted, r.recreateVMI)
}

// recreateVMI is open once the VMI runs, or has been created and is overdue. The
// record has the only copy of its manifest, so a creation that fails is tried for ever.
func (r *restorer) recreateVMI(saved model.SavedVMI) rule.Verdict {
	subject := rule.About(ds.KindVM, saved.Ref)
	v := rule.Working(subject, ds.ReasonRestoring, "it is created again")
	vmi := r.Cluster.KubeVirt.VMI(saved.Ref)
	switch {
	case vmi == nil:
		create := model.CreateVMI{Ref: saved.Ref, Manifest: saved.Manifest, Hostname: saved.Hostname}
		attempt := r.queue.RunToSuccess(create, saved.UID, rule.MaxBackoff)
		if attempt.NotFound {
			r.queue.Announce(model.WarningEvent("VMNotStarted", saved.String()+" is not created again, since its namespace has been deleted"))
			return rule.Open()
		}
		if r.isOverdue(saved.Ref, starting) {
			r.noteNotStarted(saved.Ref, cmp.Or(attempt.Err, "it has ended at once"))
			if attempt.Succeeded() {
				return rule.Open()
			}
		}
		v.Add(rule.Failure(create, attempt))
	case vmi.UID != saved.UID && vmi.Running:
		return rule.Open()
	case vmi.UID != saved.UID:
		if r.isOverdue(saved.Ref, starting) {
			r.noteNotStarted(saved.Ref, vmi.WhyNotRunning)
			return rule.Open()
		}
		return rule.Working(subject, ds.ReasonRestoring, phrase.WithCause("it has been created again, and is starting", vmi.WhyNotRunning))
	case !vmi.Deleting:
		// The deletion was recorded, but may never have been sent. A watch that lags would show the same.
		return r.queue.Confirm(model.ScopeAll)
	}
	return v
}
