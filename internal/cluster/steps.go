package cluster

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zedkube/zedkube/internal/kube"
	"github.com/zedkube/zedkube/internal/plan"
)

const stepTimeout = 20 * time.Second

// Do carries out a step on the cluster.
func (w *Watcher) Do(ctx context.Context, s plan.Step) (result plan.Result) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var err error
	switch action := s.Action.(type) {
	case plan.MarkNode:
		err = w.kube.MarkNode(ctx, w.node, s.Version, action)
	case plan.SetTurn:
		err = w.setTurn(ctx, s.Version, action)
	case plan.RemovePod:
		err = w.kube.RemovePod(ctx, action)
	case plan.ReadScale:
		result.Workload, err = w.kube.ReadScale(ctx, action.Workload)
	case plan.Scale:
		err = w.kube.Scale(ctx, action)
	case plan.Migrate:
		err = w.kubevirt.Migrate(ctx, w.node, action)
	case plan.DeleteMigration:
		err = w.kubevirt.DeleteMigration(ctx, action)
	case plan.SetRunStrategy:
		err = w.kubevirt.SetRunStrategy(ctx, s.Version, action)
	case plan.DeleteVM:
		err = w.kubevirt.DeleteVM(ctx, action)
	case plan.CreateVM:
		err = w.kubevirt.CreateVM(ctx, action)
	case plan.SetReplicas:
		err = w.longhorn.SetReplicas(ctx, s.Version, action)
	case plan.RemoveReplica:
		err = w.longhorn.RemoveReplica(ctx, action)
	default:
		err = fmt.Errorf("%T is no step on the cluster", action)
	}
	if err != nil {
		result.Err = kube.Explain(err)
		result.Conflict = apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		result.Refused = apierrors.IsTooManyRequests(err)
	}
	return result
}

func (w *Watcher) setTurn(ctx context.Context, version string, s plan.SetTurn) error {
	if s.IfDeleted {
		if exists, err := w.kube.NodeExists(ctx, s.Node); exists || err != nil {
			return err
		}
	}
	return w.lease.Set(ctx, version, s)
}
