package cache

import (
	"context"
	"sync"
)

// Snapshot holds the state and the items of some resources. Each resource's state
// and items belong together, and later events or lists do not change them.
// A resource that is not in the snapshot is not synced, and has no items.
type Snapshot map[Resource]entry

// entry is a typedEntry of any item type.
type entry interface{ state() State }

type typedEntry[T any] struct {
	State
	items []T
}

func (e typedEntry[T]) state() State { return e.State }

// Watched returns what the watches of those resources show now. A resource whose
// watch has failed is not synced, but keeps its last items.
func Watched(resources ...Resource) Snapshot {
	snapshot := make(Snapshot, len(resources))
	for _, resource := range resources {
		snapshot[resource] = resource.watched()
	}
	return snapshot
}

// List makes a consistent list of each resource, all at once. It neither reads nor
// changes what the watches hold. A resource that cannot be listed has no items.
func List(ctx context.Context, resources ...Resource) Snapshot {
	return listAll(ctx, mostRecent, resources)
}

// ListCached is List from the API server's watch cache. That is far quicker than etcd, and lags as a watch does.
func ListCached(ctx context.Context, resources ...Resource) Snapshot {
	return listAll(ctx, anyVersion, resources)
}

func listAll(ctx context.Context, version consistency, resources []Resource) Snapshot {
	entries := make([]entry, len(resources))
	var lists sync.WaitGroup
	for i, resource := range resources {
		lists.Go(func() { entries[i] = resource.listed(ctx, version) })
	}
	lists.Wait()

	snapshot := make(Snapshot, len(resources))
	for i, resource := range resources {
		snapshot[resource] = entries[i]
	}
	return snapshot
}

// State says whether the snapshot knows the resource's objects.
func (s Snapshot) State(resource Resource) State {
	if e, found := s[resource]; found {
		return e.state()
	}
	return State{}
}

// Items returns the store's items in the snapshot, ordered by namespace and name.
// The caller must not change them.
func (s *Store[T]) Items(snapshot Snapshot) []T {
	e, _ := snapshot[s].(typedEntry[T])
	return e.items
}
