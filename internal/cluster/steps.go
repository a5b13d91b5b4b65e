package cluster

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

const stepTimeout = 20 * time.Second

// Do carries out a step on the cluster.
func (w *Watcher) Do(ctx context.Context, s model.Step) (result model.Result) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var err error
	switch action := s.Action.(type) {
	case model.PatchNode:
		err = w.kube.PatchNode(ctx, w.node, s.Version, action)
	case model.SetTurn:
		err = w.setTurn(ctx, s.Version, action)
	case model.RemovePod:
		err = w.kube.RemovePod(ctx, action)
	case model.ReadScale:
		result.Workload, err = w.kube.ReadScale(ctx, action.Workload)
	case model.Scale:
		err = w.kube.Scale(ctx, action)
	case model.Migrate:
		err = w.kubevirt.Migrate(ctx, w.node, action)
	case model.DeleteMigration:
		err = w.kubevirt.DeleteMigration(ctx, action)
	case model.SetRunStrategy:
		err = w.kubevirt.SetRunStrategy(ctx, s.Version, action)
	case model.DeleteVMI:
		err = w.kubevirt.DeleteVMI(ctx, action)
	case model.CreateVMI:
		err = w.kubevirt.CreateVMI(ctx, action)
	case model.SetReplicas:
		err = w.longhorn.SetReplicas(ctx, s.Version, action)
	case model.RemoveReplica:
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

func (w *Watcher) setTurn(ctx context.Context, version string, s model.SetTurn) error {
	if s.IfDeleted {
		if exists, err := w.kube.NodeExists(ctx, s.Node); exists || err != nil {
			return err
		}
	}
	return w.lease.Set(ctx, version, s)
}
