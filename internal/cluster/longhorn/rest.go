package longhorn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rest "github.com/longhorn/longhorn-manager/client"
)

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

// withVolume reads the volume and calls change. It returns when ctx ends, even if the client has not.
func (l *Longhorn) withVolume(ctx context.Context, name string, change func(*rest.RancherClient, *rest.Volume) error) error {
	done := make(chan error, 1)
	go func() { done <- l.readAndChange(ctx, name, change) }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrREST, err)
	}
	return nil
}

func (l *Longhorn) readAndChange(ctx context.Context, name string, change func(*rest.RancherClient, *rest.Volume) error) error {
	client, err := rest.NewRancherClient(&rest.ClientOpts{Url: l.url, Timeout: restTimeout})
	if err != nil {
		return err
	}
	volume, err := client.Volume.ById(name)
	if err != nil {
		return err
	}
	if volume == nil {
		return fmt.Errorf("it knows no volume %s", name)
	}
	if err := ctx.Err(); err != nil { // the caller has given up, and expects no change any more
		return err
	}
	return change(client, volume)
}
