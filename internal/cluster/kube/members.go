package kube

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
)

// Members returns a store of the Nodes that match the label selector. It keeps only who they are, so that nothing else wakes the agent.
func (c *Client) Members(selector string) *cache.Store[model.Node] {
	convert := func(n *corev1.Node) (model.Node, bool) {
		return model.Node{Name: n.Name, UID: string(n.UID), Labels: n.Labels}, true
	}
	return cache.New("the members of a quorum", c.core.Nodes(), convert, cache.Options{LabelSelector: selector})
}
