package drain

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// cordonTimeout is how long the pods of a node with a deadline are spared for the sake of its cordon.
const cordonTimeout = 2 * time.Second

type cordonAwaited struct{ rule.Condition }

// Hurry stops every VM and pod at once, for a shutdown with a deadline. Its verdict is open when the node is empty.
func Hurry(f gate.Facts, report gate.Report, journal *model.Operation, q *rule.Queue) (ds.Phase, rule.Verdict) {
	if f.SaveErr != "" { // only the record could bring those back
		stops := slices.Clone(report.Work.VMs.Stop)
		report.Work.VMs.Stop = slices.DeleteFunc(stops, func(stop gate.Stop) bool { return stop.VMI.IsOwnerless() })
	}
	d := drainer{Facts: f, report: report, journal: journal, queue: q}
	v := rule.All(report.Workloads, d.moveVMs(), d.stopVMs())

	self := f.Cluster.Self
	if !self.Unschedulable && !self.Tainted && !f.Clock.Lasted(cordonAwaited{}, cordonTimeout) {
		v.InProgress(rule.Node(self.Name), ds.ReasonEvicting, "cordoning the node")
		return ds.Cordoning, v
	}
	v.Add(d.evict(report.Work.Pods.Evict, unpaced))
	v.Add(d.saveAndEvict())
	v.Add(d.awaitHeldBackPods())
	if !v.IsOpen() {
		return ds.StoppingVMs, v
	}
	return ds.DetachingVolumes, rule.All(v, gate.VolumesDetached(f, report, nil), gate.CSIVolumesDetached(f, report))
}
