package plan

import (
	"fmt"
	"slices"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// room counts how many more nodes may go, in the site and in each quorum group.
type room struct {
	free   int
	groups []*group
}

type group struct {
	name    string
	members map[string]bool
	spare   int
}

func (d *decider) newRoom() *room {
	nodes := append([]Node{d.self}, d.Cluster.Peers...)
	r := &room{free: d.Config.MaxUnavailable}
	if d.Config.MaxUnavailablePercent {
		r.free = max(1, len(nodes)*d.Config.MaxUnavailable/100)
	}
	add := func(name string, member func(Node) bool) {
		g := &group{name: name, members: map[string]bool{}}
		for _, n := range nodes {
			if member(n) {
				g.members[n.Name] = true
			}
		}
		// A group of one or two has none to spare, and goes one at a time.
		g.spare = max(1, (len(g.members)-1)/2)
		r.groups = append(r.groups, g)
	}
	// k3s and RKE2 label their etcd members. kubeadm stacks etcd on each
	// control-plane node, and labels only that role.
	if slices.ContainsFunc(nodes, runsEtcd) {
		add("etcd", runsEtcd)
	} else {
		add("etcd", carriesAPI)
	}
	for _, q := range d.Config.Quorums {
		add(q.Name, func(n Node) bool { return q.Selector.Matches(n.Labels) })
	}
	return r
}

func hasRole(n Node, role string) bool {
	value, labelled := n.Labels["node-role.kubernetes.io/"+role]
	return labelled && value != "false"
}

func runsEtcd(n Node) bool { return hasRole(n, "etcd") }

func carriesAPI(n Node) bool {
	return runsEtcd(n) || hasRole(n, "control-plane") || hasRole(n, "master")
}

func (r *room) take(node string) {
	r.free--
	for _, g := range r.groups {
		if g.members[node] {
			g.spare--
		}
	}
}

// lacks reports whether the site is at its limit, and the node's groups that cannot spare it.
func (r *room) lacks(node string) (full bool, short []*group) {
	for _, g := range r.groups {
		if g.members[node] && g.spare < 1 {
			short = append(short, g)
		}
	}
	return r.free < 1, short
}

func (r *room) fits(node string) bool {
	full, short := r.lacks(node)
	return !full && len(short) == 0
}

func (d *decider) warnOfSmallGroups(r *room) {
	for _, g := range r.groups {
		if g.members[d.self.Name] && len(g.members) < 3 {
			d.warn(aboutNode(d.self.Name), ds.ReasonNoSpareMember,
				fmt.Sprintf("%s has %s, so it has no majority while this node is away", g.name, count(len(g.members), "member", "members")),
				"give it three members")
		}
	}
}
