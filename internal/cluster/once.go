package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/zedkube/zedkube/internal/feed"
	"github.com/zedkube/zedkube/internal/plan"
)

// ReadOnce returns the cluster as that node would see it, or with an empty name
// as each node would. What cannot be read is in Gaps.
func (v *View) ReadOnce(ctx context.Context, node string) (clusters []plan.Cluster) {
	p := v.picture(node)
	load(ctx, slices.Concat(p.near, p.wide))
	names := []string{node}
	if all := p.nodes.Items(feed.Loaded); node == "" && len(all) > 0 {
		names = nil
		for _, n := range all {
			names = append(names, n.Name)
		}
	}
	storage := p.storage(feed.Loaded)
	for _, name := range names {
		clusters = append(clusters, p.widen(feed.Loaded, p.nearState(feed.Loaded, p.nodes, name), storage))
	}
	return clusters
}

// ReadTurns returns all nodes, and their turns.
func (v *View) ReadTurns(ctx context.Context) (nodes []plan.Node, ledger plan.Ledger, err error) {
	all := v.kube.Nodes()
	feeds := []feed.Feed{all, v.lease.Feed}
	load(ctx, feeds)
	if failures := gaps(feed.Loaded, feeds); len(failures) > 0 {
		return nil, ledger, errors.New("cannot read " + failures[0].Resource + ": " + failures[0].Err)
	}
	for _, n := range all.Items(feed.Loaded) {
		nodes = append(nodes, n.Node)
	}
	return nodes, v.lease.Ledger(feed.Loaded), nil
}

// Release frees a node's turn for an operator, unless the Lease has changed since they saw it.
func (v *View) Release(ctx context.Context, ledger plan.Ledger, node plan.Node, liftCordon bool) error {
	if _, listed := ledger.Turns[node.Name]; listed {
		if err := v.lease.Set(ctx, ledger.Version, plan.SetTurn{Node: node.Name, Holders: ledger.Holders(node.Name, nil)}); err != nil {
			return err
		}
	}
	if _, ours := node.Marks[plan.CordonAnnotation]; !ours || !liftCordon {
		return nil
	}
	return v.kube.MarkNode(ctx, node.Name, "", plan.MarkNode{Unschedulable: new(false),
		Marks: map[string]string{plan.CordonAnnotation: "", plan.StatusAnnotation: ""}})
}
