package longhorn

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

type volumeSpec struct {
	NumberOfReplicas  int    `json:"numberOfReplicas,omitempty"`
	OfflineRebuilding string `json:"offlineRebuilding,omitempty"`
}

// SetReplicas writes the mark with the change, or before it when that goes through the REST API.
func (l *Longhorn) SetReplicas(ctx context.Context, version string, s model.SetReplicas) error {
	spec := volumeSpec{NumberOfReplicas: s.NumberOfReplicas, OfflineRebuilding: s.OfflineRebuilding}
	var byREST volumeSpec
	if l.url != "" {
		byREST.OfflineRebuilding, spec.OfflineRebuilding = spec.OfflineRebuilding, ""
		if s.Attached { // the API changes the count of no other volume
			byREST.NumberOfReplicas, spec.NumberOfReplicas = spec.NumberOfReplicas, 0
		}
	}
	patch := kube.Patch[volumeSpec]{Spec: spec, Metadata: kube.PatchMeta{ResourceVersion: version, Annotations: kube.MarkPatch(model.CopyAnnotation, s.Mark)}}
	_, err := l.client.Volumes(s.Namespace).Patch(ctx, s.Name, types.MergePatchType, patch.Bytes(), metav1.PatchOptions{})
	if err != nil || byREST == (volumeSpec{}) {
		return err
	}
	return l.updateByREST(ctx, s.Name, byREST)
}

// RemoveReplica deletes a replica and its data.
func (l *Longhorn) RemoveReplica(ctx context.Context, s model.RemoveReplica) error {
	if l.url != "" {
		return l.removeByREST(ctx, s.Volume.Name, s.Replica)
	}
	return kube.IgnoreGone(l.client.Replicas(s.Volume.Namespace).Delete(ctx, s.Replica, metav1.DeleteOptions{}))
}
