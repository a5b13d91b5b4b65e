package restore

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// EndStorageEviction takes back a retirement that has not come about. Replicas that have moved stay where they are.
func EndStorageEviction(f gate.Facts, q *rule.Queue) rule.Verdict {
	if !f.Op.StorageEvicted || !f.Cluster.Longhorn.Nodes[f.Self()].EvictionRequested {
		return rule.Open()
	}
	undo := model.EvictStorage{Ref: model.Ref{Namespace: f.Cluster.Longhorn.Namespace, Name: f.Self()}, AllowScheduling: !f.Op.StorageWasClosed}
	v := rule.Working(rule.Node(f.Self()), ds.ReasonRestoring, "letting Longhorn use it again")
	v.Add(q.EnsureOrBlock(undo, "undo"))
	return v
}
