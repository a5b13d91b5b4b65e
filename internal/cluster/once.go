package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// ReadOnce lists every resource, and returns the cluster as that node would see it, or
// with an empty name as each node would. There is always at least one Cluster, whose
// Unsynced has what cannot be read. Rollouts are left out.
func (c *Client) ReadOnce(ctx context.Context, node string) (clusters []model.Cluster) {
	s := c.newStores(node)
	snapshot := cache.List(ctx, s.allResources()...)
	nodes := s.nodes.Items(snapshot)
	if node != "" || len(nodes) == 0 {
		clusters = []model.Cluster{s.fullState(snapshot, node)}
	} else {
		for _, n := range nodes {
			clusters = append(clusters, s.fullState(snapshot, n.Name))
		}
	}
	if slices.ContainsFunc(s.pods.Items(snapshot), func(pod kube.Pod) bool { return pod.Role == model.Launcher }) {
		c.addFreeResources(ctx, clusters, nodes)
	}
	return clusters
}

// addFreeResources tells each peer's room for VMs. That takes every pod of the
// site, which is too much for an agent to watch.
func (c *Client) addFreeResources(ctx context.Context, clusters []model.Cluster, nodes []kube.Node) {
	loads := c.kube.Loads()
	snapshot := cache.List(ctx, loads)
	failed := unsynced(snapshot, []cache.Resource{loads})
	free := kube.FreeResources(nodes, loads.Items(snapshot))
	for i := range clusters {
		cluster := &clusters[i]
		if len(failed) > 0 {
			cluster.Unsynced = append(cluster.Unsynced, failed...)
			cluster.AllSynced = false
			continue
		}
		for j, peer := range cluster.Peers {
			if left, known := free[peer.Name]; known {
				cluster.Peers[j].Free = &left
			}
		}
	}
}

// ReadTurns lists all Nodes, and the Lease with their turns.
func (c *Client) ReadTurns(ctx context.Context) ([]model.Node, model.Lease, error) {
	nodeStore := c.kube.Nodes()
	resources := []cache.Resource{nodeStore, c.lease.Store}
	snapshot := cache.List(ctx, resources...)
	if failed := unsynced(snapshot, resources); len(failed) > 0 {
		return nil, model.Lease{}, fmt.Errorf("cannot read %s: %s", failed[0].Resource, failed[0].Err)
	}
	var nodes []model.Node
	for _, n := range nodeStore.Items(snapshot) {
		nodes = append(nodes, n.Node)
	}
	return nodes, c.lease.State(snapshot), nil
}

// Release frees a node's turn for an operator, unless the Lease has changed since it was read.
func (c *Client) Release(ctx context.Context, lease model.Lease, node model.Node, uncordon bool) error {
	if _, hasEntry := lease.Turns[node.Name]; hasEntry {
		removal := model.SetTurn{Node: node.Name, Holders: lease.Holders(node.Name, nil)}
		if err := c.lease.Set(ctx, lease.ResourceVersion, removal); err != nil {
			return err
		}
	}
	if !uncordon || !node.CordonedByAgent() && !node.Tainted {
		return nil
	}
	patch := model.PatchNode{Annotations: map[string]string{model.CordonAnnotation: "", model.StatusAnnotation: ""}}
	if node.CordonedByAgent() {
		patch.Unschedulable = new(false)
	}
	if node.Tainted {
		patch.Tainted = new(false)
	}
	return c.kube.PatchNode(ctx, node.Name, "", patch)
}
