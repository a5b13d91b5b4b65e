package turn

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// A deleted Node leaves nothing behind, so each member of a quorum group notes the others on its own Node. That outlasts
// the record and the Lease, and a preview from afar can read it.
//
// An idle agent watches a group only while it has fewer than three members, when the watch is of two Nodes at most.
// Once three are noted no loss can go unseen, and the agent only looks now and then, to keep the names current.

const rereadMembersAfter = 10 * time.Minute

// rosterCheck is the last time that a group was seen with enough members, all of them noted.
type rosterCheck struct {
	uptime time.Duration
	// basis is all that an idle agent watches of the group. A change in it calls for another look.
	basis string
}

// KeepRoster returns the annotation that makes the Node's roster what its groups are, unless it is that already.
// It also returns the selectors of the Nodes to watch for that.
func KeepRoster(f rule.Facts, watched map[string][]model.Node) (annotations map[string]string, watch []string) {
	noted, damaged := f.Cluster.Self.Roster()
	wanted := maps.Clone(noted) // a group that the node has left stays, in case a label or the configuration comes back
	allFull := true
	for _, group := range Memberships(f.Config, f.Cluster.Self) {
		basis := fmt.Sprint(group.Selector, noted[group.Key], f.Cluster.Lease.Retired)
		check := rule.Recall[rosterCheck](f.Clock, group.Key)
		nodes, isRead := watched[group.Selector]
		if f.Cluster.PeersSynced {
			nodes, isRead = f.Cluster.Peers, true
		}
		present := group.Among(slices.Concat(nodes, []model.Node{f.Cluster.Self}))
		staying := maps.Clone(present)
		maps.DeleteFunc(staying, f.Cluster.Lease.HasRetired)
		full := isRead && len(staying) >= SmallestQuorum
		switch {
		case full:
			wanted[group.Key] = staying
			check = rosterCheck{}
			if maps.Equal(staying, noted[group.Key]) {
				check = rosterCheck{uptime: f.Clock.Now().Up, basis: basis}
			}
		case isRead:
			wanted[group.Key] = shrunken(noted[group.Key], present, f.Cluster.Lease)
			check = rosterCheck{}
		}
		rule.Remember(f.Clock, group.Key, check)
		allFull = allFull && full
		if check.basis != basis || f.Clock.Passed(check.uptime+rereadMembersAfter) {
			watch = append(watch, group.Selector)
		}
	}

	text := wanted.Annotation()
	// A damaged roster may have named a member that is missing.
	if text != noted.Annotation() && (!damaged || allFull) {
		return map[string]string{model.RosterAnnotation: text}, watch
	}
	return map[string]string{}, watch
}

// shrunken is the roster of a group with fewer than three members that stay. It keeps those that are missing.
func shrunken(noted, present model.Members, lease model.Lease) model.Members {
	members := Missing(noted, present, lease)
	if len(members) == 0 && len(present) < SmallestQuorum {
		return nil
	}
	maps.Copy(members, present)
	return members
}

// WantedRetirement returns this node's entry in Lease.Retired, or nil if that is as it should be.
// The entry tells the other members that the node is not missing. Lifting the cordon undoes a retirement.
func WantedRetirement(f rule.Facts) *string {
	self := f.Cluster.Self
	published := f.Cluster.Lease.HasRetired(self.Name, self.UID)
	switch {
	case published && !self.Unschedulable:
		return new("")
	case !published && self.Unschedulable && f.Op.Retired && IsQuorumMember(f.Config, self):
		return &self.UID
	}
	return nil
}

// SpentRetirements lists the entries in Lease.Retired whose Nodes are gone, and that no roster needs any more.
// It leaves out a name that has a turn, since the write would remove that too.
func SpentRetirements(f rule.Facts) []string {
	spent := maps.Clone(f.Cluster.Lease.Retired)
	for name := range f.Cluster.Lease.Turns {
		delete(spent, name)
	}
	for _, node := range f.Nodes {
		if f.Cluster.Lease.HasRetired(node.Name, node.UID) {
			delete(spent, node.Name)
		}
		roster, _ := node.Roster()
		for _, members := range roster {
			maps.DeleteFunc(spent, func(name, uid string) bool { return members[name] == uid })
		}
	}
	delete(spent, f.Self()) // this node is about to write its own turn
	return slices.Sorted(maps.Keys(spent))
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
func missingMembers(f rule.Facts) rule.Verdict {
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
