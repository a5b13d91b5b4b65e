package gate

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type originalAwaited struct {
	rule.Condition
	volume, node string
}

// OriginalsAreBack is closed while an original replica of a copied volume is not good, but can be expected to be.
// If the extra copy were undone before that, it would be the copy that stays, and the original that goes.
func OriginalsAreBack(f Facts, volume model.Volume) rule.Verdict {
	v := rule.Open()
	if f.Demand.StaysDown { // a shutdown cannot wait for this
		return v
	}
	for _, r := range volume.Replicas {
		if !volume.Mark.IsOriginal(r) || f.IsGoodCopy(volume, r) || f.Nodes[r.Node].Unschedulable || !f.Nodes[r.Node].Ready {
			continue
		}
		isOnItsWay := !r.Failed && (!volume.Detached || f.StorageIsStarting(r.Node) || !f.ServesReplicas(r.Node, volume))
		if isOnItsWay {
			v.Add(f.waitAtMost(originalAwaited{volume: volume.Name, node: r.Node}, f.Config.RebuildStartTimeout, rule.About(ds.KindVolume, volume.Ref),
				ds.ReasonCopyUnconfirmed, "it has an extra copy, and Longhorn does not report the original on "+f.NodeNames(r.Node)+" as usable",
				"check that node's disk and instance manager"))
		}
	}
	return v
}
