package longhorn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	rest "github.com/longhorn/longhorn-manager/client"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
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

// restTimeout bounds each request. The client takes no context.
const restTimeout = 5 * time.Second

// ErrREST marks a failure of Longhorn's REST API, which says nothing about the Kubernetes API.
// Its text is the key that configures it.
var ErrREST = errors.New("storage.longhornURL")

func (l *Longhorn) updateByREST(ctx context.Context, name string, change volumeSpec) error {
	return l.withVolume(ctx, name, func(client *rest.RancherClient, v *rest.Volume) error {
		if change.NumberOfReplicas > 0 {
			input := &rest.UpdateReplicaCountInput{ReplicaCount: int64(change.NumberOfReplicas)}
			if err := client.Action(rest.VOLUME_TYPE, "updateReplicaCount", &v.Resource, input, &rest.Volume{}); err != nil {
				return err
			}
		}
		if change.OfflineRebuilding == "" {
			return nil
		}
		_, err := client.Volume.ActionOfflineReplicaRebuilding(v, &rest.UpdateOfflineRebuildingInput{OfflineRebuilding: change.OfflineRebuilding})
		return err
	})
}

func (l *Longhorn) removeByREST(ctx context.Context, name, replica string) error {
	return l.withVolume(ctx, name, func(client *rest.RancherClient, v *rest.Volume) error {
		if !slices.ContainsFunc(v.Replicas, func(r rest.Replica) bool { return r.Name == replica }) {
			return nil
		}
		_, err := client.Volume.ActionReplicaRemove(v, &rest.ReplicaRemoveInput{Name: replica})
		return err
	})
}

// CheckREST makes the first requests of every change, to see whether Longhorn's API is at address.
func CheckREST(ctx context.Context, address string) error {
	return untilDone(ctx, func() error {
		_, err := connect(address)
		return err
	})
}

// withVolume reads the volume and calls change.
func (l *Longhorn) withVolume(ctx context.Context, name string, change func(*rest.RancherClient, *rest.Volume) error) error {
	if err := untilDone(ctx, func() error { return l.readAndChange(ctx, name, change) }); err != nil {
		return fmt.Errorf("%w: %w", ErrREST, err)
	}
	return nil
}

// untilDone returns when ctx ends, even if call has not.
func untilDone(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func connect(address string) (*rest.RancherClient, error) {
	client, err := rest.NewRancherClient(&rest.ClientOpts{Url: address, Timeout: restTimeout})
	return client, withoutSecrets(err)
}

func (l *Longhorn) readAndChange(ctx context.Context, name string, change func(*rest.RancherClient, *rest.Volume) error) error {
	client, err := connect(l.url)
	if err != nil {
		return err
	}
	volume, err := client.Volume.ById(name)
	if err != nil {
		return withoutSecrets(err)
	}
	if volume == nil {
		return fmt.Errorf("it knows no volume %s", name)
	}
	if err := ctx.Err(); err != nil { // the caller has given up, and expects no change any more
		return err
	}
	err = change(client, volume)
	// Longhorn's reason for a refusal is worth showing. An action's URL comes from
	// Longhorn, without the configured user and query, so the answer cannot repeat them.
	if refusal, ok := errors.AsType[*rest.ApiError](err); ok && strings.Contains(refusal.Body, "message=") {
		return fmt.Errorf("%w: %.400s", withoutSecrets(err), refusal.Body)
	}
	return withoutSecrets(err)
}

// withoutSecrets rewords an error of the client. Those quote the URL, which may hold
// a password or a token, and the answer, in which a proxy may repeat the URL.
func withoutSecrets(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*rest.ApiError](err); ok {
		return fmt.Errorf("it answers %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))
	}
	if failed, ok := errors.AsType[net.Error](err); ok {
		return phrase.WithoutURL(failed)
	}
	return errors.New("it answers, but not as Longhorn's API does, or it does not offer the action")
}
