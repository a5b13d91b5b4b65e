package restore

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Abort deletes a migration that has not ended. It goes on until KubeVirt has wound it up, and may yet succeed.
func Abort(m model.Migration, q *rule.Queue) rule.Verdict {
	if m.Deleting {
		return rule.Open()
	}
	return q.EnsureOrBlock(model.DeleteMigration{Ref: m.Ref}, m.UID)
}

// endMigrations is open once none of the agent's migrations is in flight. Those that
// have ended are left to KubeVirt, which collects their finished launchers with them.
func (r *restorer) endMigrations() rule.Verdict {
	v := rule.Open()
	for _, m := range r.Cluster.KubeVirt.Migrations {
		if m.DrainedNode == r.Self() && m.InFlight() {
			v.InProgress(rule.About(ds.KindVM, m.VMI()), ds.ReasonRestoring, "its migration "+m.Name+" is being aborted, and may yet succeed")
			v.Add(Abort(m, r.queue))
			v.Add(r.MigrationProgress([]model.Migration{m}))
		}
	}
	return v
}

// evacuationTries is how often the cancelling of an evacuation may fail for a cause that can pass.
const evacuationTries = 5

// cancelEvacuations clears the marks that the agent's evictions have left on External
// VMIs, or their controllers would still move them. It warns of each mark that stays.
func (r *restorer) cancelEvacuations() rule.Verdict {
	v := rule.Open()
	for _, vmi := range r.Cluster.KubeVirt.VMIs {
		if !vmi.Evacuating || vmi.Node != r.Self() || !slices.Contains(r.journal.Evacuated, vmi.UID) {
			continue
		}
		subject := rule.About(ds.KindVM, vmi.Ref)
		cancel := model.CancelEvacuation{Ref: vmi.Ref}
		last := r.LastAttempt(cancel)
		if last.Version == r.Op.ID && (last.NotFound || last.Denied || last.Failures >= evacuationTries) {
			v.Warn(subject, ds.ReasonEvacuationStays, "it stays marked for evacuation from this node, so its controller may still move or stop it: "+last.Err,
				"let it migrate, which clears the mark; KubeVirt can cancel an evacuation from version 1.7")
		} else if !r.queue.RunToSuccess(cancel, r.Op.ID, rule.MaxBackoff).Succeeded() {
			v.InProgress(subject, ds.ReasonRestoring, "cancelling its evacuation")
		}
	}
	return v
}
