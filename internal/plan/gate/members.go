package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// SmallestQuorum is the size from which a group keeps its majority with one member away.
const SmallestQuorum = 3

// Membership is a quorum group as one of its members can tell it from its own labels.
type Membership struct {
	// Key stands for the group in a model.Roster, and Name for people.
	Key, Name string
	// Selector is the label selector that reads the members.
	Selector string
	Includes func(model.Node) bool
}

// Memberships lists the node's groups. Unlike in QuorumGroups, the control plane is a group of its own even
// where it has etcd's members, since a group must not turn into another by losing a Node.
func Memberships(config model.Config, node model.Node) []Membership {
	const role = "node-role.kubernetes.io/"
	servers := role + "control-plane"
	if !node.Labels.Has(servers) {
		servers = role + "master"
	}
	groups := []Membership{
		{Key: "etcd", Name: "etcd", Selector: role + "etcd", Includes: model.Node.RunsEtcd},
		{Key: "control-plane", Name: "the control plane", Selector: servers, Includes: model.Node.ServesAPI},
	}
	for _, quorum := range config.Quorums {
		includes := func(n model.Node) bool { return quorum.Selector.Matches(n.Labels) }
		groups = append(groups, Membership{Key: "quorums/" + quorum.Name, Name: quorum.Name, Selector: quorum.Selector.String(), Includes: includes})
	}
	return slices.DeleteFunc(groups, func(g Membership) bool { return !g.Includes(node) })
}

// IsQuorumMember reports whether the node is in any quorum group.
func IsQuorumMember(config model.Config, node model.Node) bool {
	return len(Memberships(config, node)) > 0
}

// Among picks the group's members from the nodes.
func (g Membership) Among(nodes []model.Node) model.Members {
	members := model.Members{}
	for _, node := range nodes {
		if g.Includes(node) {
			members[node.Name] = node.UID
		}
	}
	return members
}

// Missing returns those of the known members that are no longer present, and have not retired.
func Missing(known, present model.Members, lease model.Lease) model.Members {
	missing := model.Members{}
	for name, uid := range known {
		if _, isPresent := present[name]; !isPresent && !lease.HasRetired(name, uid) {
			missing[name] = uid
		}
	}
	return missing
}

// missingMembers holds a node whose group has had three members, and has lost one without a word.
// It goes by the rosters of all the members that are left, since this node's may be younger than the loss.
func missingMembers(f Facts) rule.Verdict {
	v := rule.Open()
	if AllPeersStop(f) && (f.Demand.StaysDown || f.Op.StoppedWithSite) { // the whole site goes down
		return v
	}
	nodes := slices.Collect(maps.Values(f.Nodes))
	losses := map[string][]string{} // in words, by the missing node
	damaged := map[string]bool{}
	for _, group := range Memberships(f.Config, f.Cluster.Self) {
		present := group.Among(nodes)
		if len(present) >= SmallestQuorum {
			continue
		}
		missing := model.Members{}
		for name := range present {
			roster, isDamaged := f.Nodes[name].Roster()
			if isDamaged {
				damaged[name] = true
			}
			maps.Copy(missing, Missing(roster[group.Key], present, f.Cluster.Lease))
		}
		for name := range missing {
			losses[name] = append(losses[name], group.Name+" with "+phrase.Count(len(present), "member", "members"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(losses)) {
		how := "its Node has been deleted"
		if _, exists := f.Nodes[name]; exists {
			how = "its Node has lost the labels of a member"
		}
		v.Block(rule.Node(name), ds.ReasonMemberMissing,
			fmt.Sprintf("%s, which leaves %s, and no majority while this node is away", how, strings.Join(losses[name], " and ")),
			"join a new member, under any name; or accept the smaller group: zedkube release "+name)
	}
	for _, name := range slices.Sorted(maps.Keys(damaged)) {
		v.Block(rule.Node(name), ds.ReasonMemberMissing, "its annotation "+model.RosterAnnotation+" cannot be read, so a member may be missing",
			"if none is: kubectl annotate node "+name+" "+model.RosterAnnotation+"-")
	}
	return v
}

// ifGoneForGood is the advice for a peer that is down. Deleting a Node gives no group its spare member back.
func ifGoneForGood(config model.Config, peer model.Node) string {
	if IsQuorumMember(config, peer) {
		return "if it is gone for good, delete its Node and join a new member of its quorum"
	}
	return "if it is gone for good, delete its Node"
}
