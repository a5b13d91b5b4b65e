package gate

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// localData names the volumes that only this node can reach. They block a retirement, whatever its overrides.
func localData(f Facts) rule.Verdict {
	v := rule.Open()
	for _, volume := range f.Cluster.LocalVolumes {
		subject := rule.Named(ds.KindPersistentVolume, volume.Name)
		message := "only this node has " + dataOf(volume)
		if f.Demand.Retires {
			v.Block(subject, ds.ReasonLocalData, message+", which would be lost with it",
				"copy what you need to other storage, and then delete the claim and the PersistentVolume")
		} else {
			v.Warn(subject, ds.ReasonLocalData, message+", so nothing that uses it can run elsewhere", "use replicated storage for what must not wait for this node")
		}
	}
	return v
}

func dataOf(volume model.LocalVolume) string {
	switch {
	case volume.Claim.Name == "":
		return "the data that it may retain from an earlier claim"
	case volume.Released:
		return "the retained data of the deleted claim " + volume.Claim.String()
	}
	return "the data of the claim " + volume.Claim.String()
}
