package remote

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
)

// GroupsMissing lists the groups that are down to fewer than three members, and whose members still miss that node.
func GroupsMissing(agents Agents, lease model.Lease, name string) (groups []gate.QuorumGroup) {
	config := ReportedQuorums(agents)
	nodes := agents.Nodes()
	for _, node := range nodes {
		roster, _ := node.Roster()
		for _, group := range gate.Memberships(config, node) {
			present := group.Among(nodes)
			_, missed := gate.Missing(roster[group.Key], present, lease)[name]
			listed := slices.ContainsFunc(groups, func(g gate.QuorumGroup) bool { return g.Name == group.Name })
			if missed && !listed && len(present) < gate.SmallestQuorum {
				groups = append(groups, gate.QuorumGroup{Name: group.Name, Members: slices.Sorted(maps.Keys(present))})
			}
		}
	}
	return groups
}

// MissingMembers says, for each node that a group misses, what that holds up and what ends it.
func MissingMembers(agents Agents, lease model.Lease) (sentences []string) {
	known := model.Members{}
	for _, node := range agents.Nodes() {
		roster, _ := node.Roster()
		for _, members := range roster {
			maps.Copy(known, members)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		for _, group := range GroupsMissing(agents, lease, name) {
			sentences = append(sentences, fmt.Sprintf("%s has lost %s, so none of its other members (%s) will go down. Join a new member, or accept the smaller group: zedkube release %s",
				group.Name, name, strings.Join(group.Members, ", "), name))
		}
	}
	return sentences
}

// ForgetMember takes the node off every roster. An agent notes it again only in a group that it is a member of.
func (s *Site) ForgetMember(ctx context.Context, name string) error {
	agents, err := s.readAgents(ctx) // the operator may have taken long to answer
	if err != nil {
		return err
	}
	for _, node := range agents.Nodes() {
		roster, _ := node.Roster()
		before := roster.Annotation()
		for _, members := range roster {
			delete(members, name)
		}
		if after := roster.Annotation(); after != before {
			if err := s.Annotate(ctx, node.Name, model.RosterAnnotation, after); err != nil {
				return err
			}
		}
	}
	return nil
}
