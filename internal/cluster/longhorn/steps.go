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
	byPatch, byREST := l.splitChange(s)
	patch := kube.Patch[volumeSpec]{
		Metadata: kube.PatchMeta{ResourceVersion: version, Annotations: kube.MarkPatch(model.CopyAnnotation, s.Mark)},
		Spec:     byPatch,
	}
	_, err := l.client.Volumes(s.Namespace).Patch(ctx, s.Name, types.MergePatchType, patch.Bytes(), metav1.PatchOptions{})
	if err != nil || byREST == (volumeSpec{}) {
		return err
	}
	return l.updateByREST(ctx, s.Name, byREST)
}

// splitChange gives the REST API, if one is configured, all that it can change.
// It refuses to change the number of replicas of a volume that is not attached.
func (l *Longhorn) splitChange(s model.SetReplicas) (byPatch, byREST volumeSpec) {
	whole := volumeSpec{NumberOfReplicas: s.NumberOfReplicas, OfflineRebuilding: s.OfflineRebuilding}
	switch {
	case l.url == "":
		return whole, volumeSpec{}
	case s.Attached:
		return volumeSpec{}, whole
	}
	return volumeSpec{NumberOfReplicas: s.NumberOfReplicas}, volumeSpec{OfflineRebuilding: s.OfflineRebuilding}
}

// RemoveReplica deletes a replica and its data.
func (l *Longhorn) RemoveReplica(ctx context.Context, s model.RemoveReplica) error {
	if l.url != "" {
		return l.removeByREST(ctx, s.Volume.Name, s.Replica)
	}
	return kube.IgnoreGone(l.client.Replicas(s.Volume.Namespace).Delete(ctx, s.Replica, metav1.DeleteOptions{}))
}

type nodeSpec struct {
	AllowScheduling   bool `json:"allowScheduling"`
	EvictionRequested bool `json:"evictionRequested"`
}

// EvictStorage patches a Longhorn Node.
func (l *Longhorn) EvictStorage(ctx context.Context, s model.EvictStorage) error {
	patch := kube.Patch[*nodeSpec]{Spec: &nodeSpec{AllowScheduling: s.AllowScheduling, EvictionRequested: s.Evict}}
	_, err := l.client.Nodes(s.Namespace).Patch(ctx, s.Name, types.MergePatchType, patch.Bytes(), metav1.PatchOptions{})
	return err
}
