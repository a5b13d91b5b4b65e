package gate

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type salvageAwaited struct {
	rule.Condition
	volume   string
	starting bool
}

// hasSalvageableReplica reports whether this node has a replica that once held the data. Failing does not erase that.
func (f *Facts) hasSalvageableReplica(volume model.Volume) bool {
	return slices.ContainsFunc(volume.Replicas, func(r model.Replica) bool { return r.Node == f.Self() && r.WasHealthy })
}

// awaitSalvage gives Longhorn time to bring back a faulted volume that is in use, as it does after a power cut
// once the disks are ready. It picks among the nodes that are up, and this one may have the latest writes.
func awaitSalvage(f *Facts, volume model.Volume) rule.Verdict {
	if !volume.InUse() || !f.hasSalvageableReplica(volume) {
		return rule.Open()
	}
	starting := slices.ContainsFunc(volume.Replicas, func(r model.Replica) bool { return f.StorageIsStarting(r.Node) })
	return f.waitAtMost(salvageAwaited{volume: volume.Name, starting: starting}, f.timeToConfirm(starting), rule.About(ds.KindVolume, volume.Ref),
		ds.ReasonCopyUnconfirmed, "it is faulted, and Longhorn has not salvaged it", "salvage it in Longhorn")
}
