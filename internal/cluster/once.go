package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
)

// ReadOnce returns the cluster as that node would see it, or with an empty name
// as each node would. What cannot be read is in Gaps.
func (v *View) ReadOnce(ctx context.Context, node string) (clusters []model.Cluster) {
	p := v.picture(node)
	load(ctx, slices.Concat(p.near, p.wide))
	names := []string{node}
	if all := p.nodes.Items(cache.Loaded); node == "" && len(all) > 0 {
		names = nil
		for _, n := range all {
			names = append(names, n.Name)
		}
	}
	storage := p.storage(cache.Loaded)
	for _, name := range names {
		clusters = append(clusters, p.widen(cache.Loaded, p.nearState(cache.Loaded, p.nodes, name), storage))
	}
	return clusters
}

// ReadTurns returns all nodes, and their turns.
func (v *View) ReadTurns(ctx context.Context) (nodes []model.Node, ledger model.Lease, err error) {
	all := v.kube.Nodes()
	feeds := []cache.Resource{all, v.lease.Feed}
	load(ctx, feeds)
	if failures := gaps(cache.Loaded, feeds); len(failures) > 0 {
		return nil, ledger, errors.New("cannot read " + failures[0].Resource + ": " + failures[0].Err)
	}
	for _, n := range all.Items(cache.Loaded) {
		nodes = append(nodes, n.Node)
	}
	return nodes, v.lease.Ledger(cache.Loaded), nil
}

// Release frees a node's turn for an operator, unless the Lease has changed since they saw it.
func (v *View) Release(ctx context.Context, ledger model.Lease, node model.Node, liftCordon bool) error {
	if _, listed := ledger.Turns[node.Name]; listed {
		if err := v.lease.Set(ctx, ledger.ResourceVersion, model.SetTurn{Node: node.Name, Holders: ledger.Holders(node.Name, nil)}); err != nil {
			return err
		}
	}
	if _, ours := node.Annotations[model.CordonAnnotation]; !ours || !liftCordon {
		return nil
	}
	return v.kube.PatchNode(ctx, node.Name, "", model.PatchNode{Unschedulable: new(false),
		Annotations: map[string]string{model.CordonAnnotation: "", model.StatusAnnotation: ""}})
}
