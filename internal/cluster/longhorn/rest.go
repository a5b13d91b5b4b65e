package longhorn

import (
	"context"
	"fmt"
	"slices"
	"time"

	rest "github.com/longhorn/longhorn-manager/client"
)

// restTimeout bounds each request. The client takes no context.
const restTimeout = 5 * time.Second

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

// withVolume returns when ctx ends, even if the client has not. It starts no change after that.
func (l *Longhorn) withVolume(ctx context.Context, name string, change func(*rest.RancherClient, *rest.Volume) error) error {
	done := make(chan error, 1)
	go func() {
		client, err := rest.NewRancherClient(&rest.ClientOpts{Url: l.url, Timeout: restTimeout})
		if err != nil {
			done <- err
			return
		}
		volume, err := client.Volume.ById(name)
		switch {
		case err != nil:
		case volume == nil:
			err = fmt.Errorf("it knows no volume %s", name)
		case ctx.Err() == nil:
			err = change(client, volume)
		}
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("storage.longhornURL: %w", err)
	}
	return nil
}
