package gate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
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
	r := &room{free: MaxUnavailable(f.Config, len(f.Nodes))}
	for _, group := range QuorumGroups(f.Config, slices.Collect(maps.Values(f.Nodes))) {
		g := &quorumGroup{name: group.Name, members: map[string]bool{}, spare: group.MaxUnavailable()}
		for _, member := range group.Members {
			g.members[member] = true
		}
		r.groups = append(r.groups, g)
	}
	return r
}

// MaxUnavailable is how many nodes a site of that size may have away at once.
func MaxUnavailable(config model.Config, nodes int) int {
	if config.MaxUnavailablePercent {
		return max(1, nodes*config.MaxUnavailable/100)
	}
	return config.MaxUnavailable
}

// QuorumGroup is a set of nodes of which a majority must stay up.
type QuorumGroup struct {
	Name    string
	Members []string // sorted
}

// MaxUnavailable is how many members may be away at once. A group of one or two has none to spare, and goes one at a time.
func (g QuorumGroup) MaxUnavailable() int { return max(1, (len(g.Members)-1)/2) }

// QuorumGroups lists etcd, the control plane if that is on other nodes, and the configured groups. Any may be empty.
func QuorumGroups(config model.Config, nodes []model.Node) []QuorumGroup {
	group := func(name string, isMember func(model.Node) bool) QuorumGroup {
		g := QuorumGroup{Name: name}
		for _, node := range nodes {
			if isMember(node) {
				g.Members = append(g.Members, node.Name)
			}
		}
		slices.Sort(g.Members)
		return g
	}
	// k3s and RKE2 label their etcd members. kubeadm stacks etcd on each
	// control-plane node, and labels only that role.
	etcd := group("etcd", model.Node.RunsEtcd)
	if len(etcd.Members) == 0 {
		etcd = group("etcd", model.Node.IsControlPlane)
	}
	groups := []QuorumGroup{etcd}
	if servers := group("the control plane", model.Node.ServesAPI); !slices.Equal(servers.Members, etcd.Members) {
		groups = append(groups, servers)
	}
	for _, quorum := range config.Quorums {
		groups = append(groups, group(quorum.Name, func(n model.Node) bool { return quorum.Selector.Matches(n.Labels) }))
	}
	return groups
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
func smallGroups(node string, r *room) rule.Verdict {
	v := rule.Open()
	for _, g := range r.groups {
		if g.members[node] && len(g.members) < SmallestQuorum {
			message := fmt.Sprintf("%s has %s, so it has no majority while this node is away", g.name, phrase.Count(len(g.members), "member", "members"))
			v.Warn(rule.Node(node), ds.ReasonNoSpareMember, message, "give it three members")
		}
	}
	return v
}
