package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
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

// keepRoster makes the roster on the Node what this node's groups are. It returns the selectors of the Nodes to watch for that.
func (m *machine) keepRoster() (watch []string) {
	noted, damaged := m.self().Roster()
	wanted := maps.Clone(noted) // a group that the node has left stays, in case a label or the configuration comes back
	checks := map[string]rosterCheck{}
	allFull := true
	for _, group := range gate.Memberships(m.in.Config, m.self()) {
		basis := fmt.Sprint(group.Selector, noted[group.Key], m.cluster.Lease.Retired)
		check := m.memory.rosterChecks[group.Key]
		present, isRead := m.membersOf(group)
		staying := maps.Clone(present)
		maps.DeleteFunc(staying, m.cluster.Lease.HasRetired)
		full := isRead && len(staying) >= gate.SmallestQuorum
		switch {
		case full:
			wanted[group.Key] = staying
			check = rosterCheck{}
			if maps.Equal(staying, noted[group.Key]) {
				check = rosterCheck{uptime: m.now.Up, basis: basis}
			}
		case isRead:
			wanted[group.Key] = m.shrunken(noted[group.Key], present)
			check = rosterCheck{}
		}
		checks[group.Key] = check
		allFull = allFull && full
		if check.basis != basis || m.clock(agentTimers).Passed(check.uptime+rereadMembersAfter) {
			watch = append(watch, group.Selector)
		}
	}
	m.memory.rosterChecks = checks

	text := wanted.Annotation()
	// A damaged roster may have named a member that is missing.
	if text != noted.Annotation() && (!damaged || allFull) {
		m.common.Ensure(model.PatchNode{Annotations: map[string]string{model.RosterAnnotation: text}}, m.self().ResourceVersion)
	}
	return watch
}

func (m *machine) membersOf(group gate.Membership) (members model.Members, isRead bool) {
	nodes, isRead := m.in.Members[group.Selector]
	if m.cluster.PeersSynced {
		nodes, isRead = m.cluster.Peers, true
	}
	return group.Among(slices.Concat(nodes, []model.Node{m.self()})), isRead
}

// shrunken is the roster of a group with fewer than three members that stay. It keeps those that are missing.
func (m *machine) shrunken(noted, present model.Members) model.Members {
	members := gate.Missing(noted, present, m.cluster.Lease)
	if len(members) == 0 && len(present) < gate.SmallestQuorum {
		return nil
	}
	maps.Copy(members, present)
	return members
}

// wantedRetirement returns this node's entry in Lease.Retired, or nil if that is as it should be.
// The entry tells the other members that the node is not missing. Lifting the cordon undoes a retirement.
func (m *machine) wantedRetirement() *string {
	self := m.self()
	published := m.cluster.Lease.HasRetired(self.Name, self.UID)
	retired := m.record.Op != nil && m.record.Op.Retired
	switch {
	case published && !self.Unschedulable:
		return new("")
	case !published && self.Unschedulable && retired && gate.IsQuorumMember(m.in.Config, self):
		return &self.UID
	}
	return nil
}

// spentRetirements lists the entries in Lease.Retired whose Nodes are gone, and that no roster needs any more.
// It leaves out a name that has a turn, since the write would remove that too.
func (m *machine) spentRetirements() []string {
	spent := maps.Clone(m.cluster.Lease.Retired)
	for name := range m.cluster.Lease.Turns {
		delete(spent, name)
	}
	for _, node := range m.nodes {
		if m.cluster.Lease.HasRetired(node.Name, node.UID) {
			delete(spent, node.Name)
		}
		roster, _ := node.Roster()
		for _, members := range roster {
			maps.DeleteFunc(spent, func(name, uid string) bool { return members[name] == uid })
		}
	}
	delete(spent, m.self().Name) // this node is about to write its own turn
	return slices.Sorted(maps.Keys(spent))
}
