package cluster

import (
	"context"
	"slices"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
)

// memberWatch follows the Nodes of one quorum group.
type memberWatch struct {
	store *cache.Store[model.Node]
	stop  func()
}

// WatchMembers watches the Nodes that match each of these label selectors, and those of no other.
func (w *Watcher) WatchMembers(ctx context.Context, selectors []string) {
	w.stopMembersExcept(selectors)
	for _, selector := range selectors {
		if _, watched := w.members[selector]; !watched {
			store := w.kube.Members(selector)
			w.members[selector] = memberWatch{store: store, stop: w.start(ctx, []cache.Resource{store})}
		}
	}
}

func (w *Watcher) stopMembersExcept(selectors []string) {
	for selector, watch := range w.members {
		if !slices.Contains(selectors, selector) {
			watch.stop()
			delete(w.members, selector)
		}
	}
}

// Members returns the Nodes of each selector whose watch is synced.
func (w *Watcher) Members() map[string][]model.Node {
	members := map[string][]model.Node{}
	for selector, watch := range w.members {
		if snapshot := cache.Watched(watch.store); snapshot.State(watch.store).Synced {
			members[selector] = watch.store.Items(snapshot)
		}
	}
	return members
}
