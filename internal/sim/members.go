package sim

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
)

// WatchMembers serves all the selectors from one watch of the Nodes.
func (v *watcher) WatchMembers(_ context.Context, selectors []string) {
	v.selectors = selectors
	switch {
	case len(selectors) == 0:
		v.members = nil
	case v.members == nil:
		v.members = &watch{version: -1}
		v.deliver(Peers, v.members)
	}
}

func (v *watcher) Members() map[string][]model.Node {
	if v.members == nil || v.members.view.objects == nil {
		return nil
	}
	members := map[string][]model.Node{}
	for _, text := range v.selectors {
		selector, err := labels.Parse(text)
		if err != nil {
			v.process.world.harm("the API server refuses the selector %q", text)
			continue
		}
		members[text] = nil
		for _, node := range v.members.view.objects.Nodes {
			if selector.Matches(node.Labels) {
				members[text] = append(members[text], node)
			}
		}
	}
	return members
}
