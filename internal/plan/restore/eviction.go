package restore

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// endStorageEviction takes back a retirement that has not come about. Replicas that have moved stay where they are.
func (r *restorer) endStorageEviction() verdict.Verdict {
	if !r.journal.StorageEvicted || !r.Cluster.Longhorn.Nodes[r.Self()].EvictionRequested {
		return verdict.Open()
	}
	undo := model.EvictStorage{Ref: model.Ref{Namespace: r.Cluster.Longhorn.Namespace, Name: r.Self()}, AllowScheduling: !r.journal.StorageWasClosed}
	v := verdict.Working(verdict.Node(r.Self()), ds.ReasonRestoring, "letting Longhorn use it again")
	v.Add(r.queue.EnsureOrBlock(undo, "undo"))
	return v
}
