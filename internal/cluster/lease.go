package cluster

import (
	"context"
	"fmt"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
)

// ReadLease reads the site's turns and halts.
func (c *Client) ReadLease(ctx context.Context) (model.Lease, error) {
	snapshot := cache.List(ctx, c.lease.Store)
	if failed := unsynced(snapshot, []cache.Resource{c.lease.Store}); len(failed) > 0 {
		return model.Lease{}, fmt.Errorf("cannot read %s: %s", failed[0].Resource, failed[0].Err)
	}
	return c.lease.State(snapshot), nil
}
