package cluster

import (
	"context"
	"slices"
	"sync"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// picture is the set of feeds for one node, or for all if node is empty.
type picture struct {
	*View
	self    *cache.Store[kube.Node]
	nodes   *cache.Store[kube.Node]
	pods    *cache.Store[kube.Pod]
	budgets *cache.Store[model.Budget]
	claims  *cache.Store[kube.Claim]
	kured   *cache.Store[[]model.KuredLock]
	drivers []*kube.Driver

	// near is always watched: none of it changes while the site is idle, except
	// this node's own heartbeat. wide is watched during an operation.
	near, wide []cache.Resource
	// gates is what decides whether the node may go.
	gates []cache.Resource
}

func (v *View) picture(node string) *picture {
	kv, lh := v.kubevirt, v.longhorn
	p := &picture{View: v, nodes: v.kube.Nodes(), pods: v.kube.Pods(node), budgets: v.kube.Budgets(), claims: v.kube.Claims()}
	p.near = []cache.Resource{v.lease.Feed}
	if kured := v.cfg.Turns.Kured; kured.DaemonSet != "" {
		p.kured = v.kube.Kured(model.Ref{Namespace: kured.Namespace, Name: kured.DaemonSet}, kured.Annotation)
		p.near = append(p.near, p.kured)
	}
	gating := []cache.Resource{p.nodes, p.pods, kv.Instances, lh.Volumes, lh.Replicas, lh.Engines, lh.Nodes, lh.Managers}
	p.wide = slices.Concat(gating, []cache.Resource{p.budgets, p.claims, kv.Settings, kv.Machines, kv.Migrations, lh.Settings})
	p.gates = slices.Concat(p.near, gating)
	return p
}

// load reads the feeds afresh, all at once.
func load(ctx context.Context, feeds []cache.Resource) {
	var reads sync.WaitGroup
	for _, f := range feeds {
		reads.Go(func() { _ = f.Load(ctx) }) // a failure shows as a gap
	}
	reads.Wait()
}

func gaps(from cache.From, feeds []cache.Resource) (gaps []model.Unsynced) {
	for _, f := range feeds {
		if state := f.State(from); !state.Current {
			gap := model.Unsynced{Resource: f.Name()}
			if state.Err != nil {
				gap.Err = kube.Explain(state.Err)
			}
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// halfInstalled reports a system of which only some kinds are served, as during
// its installation. What is missing must not read as empty.
func halfInstalled(from cache.From, feeds ...cache.Resource) (gaps []model.Unsynced) {
	if !slices.ContainsFunc(feeds, func(f cache.Resource) bool { state := f.State(from); return state.Current && !state.Absent }) {
		return nil
	}
	for _, f := range feeds {
		if f.State(from).Absent {
			gaps = append(gaps, model.Unsynced{Resource: f.Name(), Err: "the API does not serve it, although it serves the kinds that belong with it"})
		}
	}
	return gaps
}

// nearState is what is known at all times. Here and below, a feed's state is read
// before its items: one that fails keeps them, and one that recovers replaces
// them whole, so those of a feed found current are complete.
func (p *picture) nearState(from cache.From, nodes *cache.Store[kube.Node], node string) model.Cluster {
	c := model.Cluster{Unsynced: gaps(from, p.near), APIUnreachable: kube.Unreachable(nodes.State(from).Err)}
	self := named(nodes.Items(from), node)
	c.SelfSynced, c.Self, c.Lease = len(c.Unsynced) == 0, self.Node, p.lease.Ledger(from)
	if p.kured != nil {
		c.Kured = slices.Concat(p.kured.Items(from)...)
	}
	for _, driver := range p.drivers {
		c.Drivers = append(c.Drivers, driver.State(from, self))
	}
	return c
}

func (p *picture) wideGaps(from cache.From) []model.Unsynced {
	kv, lh := p.kubevirt, p.longhorn
	return slices.Concat(gaps(from, p.wide), halfInstalled(from, kv.Instances, kv.Machines, kv.Migrations),
		halfInstalled(from, lh.Volumes, lh.Replicas, lh.Engines, lh.Nodes, lh.Managers, lh.Settings))
}

// widen adds the rest of the cluster, if all of it is known.
func (p *picture) widen(from cache.From, c model.Cluster, storage func() model.Longhorn) model.Cluster {
	if c.Unsynced = append(c.Unsynced, p.wideGaps(from)...); len(c.Unsynced) > 0 {
		return c
	}
	peers := slices.DeleteFunc(slices.Clone(p.nodes.Items(from)), func(n kube.Node) bool { return n.Name == c.Self.Name })
	pods := slices.DeleteFunc(slices.Clone(p.pods.Items(from)), func(pod kube.Pod) bool { return pod.Node != c.Self.Name })
	for _, peer := range peers {
		c.Peers = append(c.Peers, peer.Node)
	}
	for _, pod := range pods {
		c.Pods = append(c.Pods, pod.Pod)
	}
	c.AllSynced, c.Budgets = true, p.budgets.Items(from)
	c.KubeVirt, c.Longhorn = p.kubevirt.State(from, c.Self.Name, pods, p.nodes.Items(from)), storage()
	return c
}

func (p *picture) storage(from cache.From) func() model.Longhorn {
	return sync.OnceValue(func() model.Longhorn { return p.longhorn.State(from, p.claims.Items(from)) })
}

func named(nodes []kube.Node, name string) kube.Node {
	if i := slices.IndexFunc(nodes, func(n kube.Node) bool { return n.Name == name }); i >= 0 {
		return nodes[i]
	}
	return kube.Node{Node: model.Node{Name: name}}
}
