package gate

import (
	"fmt"
	"maps"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// room counts how many more nodes may go, in the site and in each quorum group.
type room struct {
	free   int
	groups []*quorumGroup
}

type quorumGroup struct {
	name    string
	members map[string]bool
	spare   int
}

func newRoom(f Facts) *room {
	r := &room{free: f.Config.MaxUnavailable}
	if f.Config.MaxUnavailablePercent {
		r.free = max(1, len(f.Nodes)*f.Config.MaxUnavailable/100)
	}
	// k3s and RKE2 label their etcd members. kubeadm stacks etcd on each
	// control-plane node, and labels only that role.
	etcd := newQuorumGroup("etcd", f.Nodes, model.Node.RunsEtcd)
	if len(etcd.members) == 0 {
		etcd = newQuorumGroup("etcd", f.Nodes, model.Node.IsControlPlane)
	}
	r.groups = append(r.groups, etcd)
	servers := newQuorumGroup("the control plane", f.Nodes, model.Node.ServesAPI)
	if !maps.Equal(servers.members, etcd.members) {
		r.groups = append(r.groups, servers)
	}
	for _, quorum := range f.Config.Quorums {
		selected := func(n model.Node) bool { return quorum.Selector.Matches(n.Labels) }
		r.groups = append(r.groups, newQuorumGroup(quorum.Name, f.Nodes, selected))
	}
	return r
}

func newQuorumGroup(name string, nodes map[string]model.Node, isMember func(model.Node) bool) *quorumGroup {
	g := &quorumGroup{name: name, members: map[string]bool{}}
	for _, node := range nodes {
		if isMember(node) {
			g.members[node.Name] = true
		}
	}
	// A group of one or two has none to spare, and goes one at a time.
	g.spare = max(1, (len(g.members)-1)/2)
	return g
}

// take counts the node as unavailable.
func (r *room) take(node string) {
	r.free--
	for _, g := range r.groups {
		if g.members[node] {
			g.spare--
		}
	}
}

func (r *room) fits(node string) bool {
	return r.free > 0 && r.exhaustedGroupOf(node, node) == ""
}

// exhaustedGroupOf names a group that has both nodes as members, and none to spare.
func (r *room) exhaustedGroupOf(node, other string) string {
	for _, g := range r.groups {
		if g.members[node] && g.members[other] && g.spare < 1 {
			return g.name
		}
	}
	return ""
}

// smallGroups warns of each of the node's groups that has no majority without it.
func smallGroups(node string, r *room) verdict.Verdict {
	v := verdict.Open()
	for _, g := range r.groups {
		if g.members[node] && len(g.members) < 3 {
			message := fmt.Sprintf("%s has %s, so it has no majority while this node is away", g.name, phrase.Count(len(g.members), "member", "members"))
			v.Warn(verdict.Node(node), ds.ReasonNoSpareMember, message, "give it three members")
		}
	}
	return v
}
