package site

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/turn"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// NodesAfter returns the nodes that are left without those. Nodes that are retired, or being so, count as gone.
func NodesAfter(agents Agents, retired []string) Agents {
	return slices.DeleteFunc(slices.Clone(agents), func(agent agentreport.Agent) bool {
		return slices.Contains(retired, agent.Node.Name) || isRetired(agent)
	})
}

// QuorumAfter says what is left of each quorum group that has one of those nodes as a member.
func QuorumAfter(agents Agents, retired []string) (sentences []string) {
	remaining := NodesAfter(agents, retired)
	for _, group := range turn.QuorumGroups(ReportedQuorums(agents), agents.Nodes()) {
		if !slices.ContainsFunc(group.Members, func(member string) bool { return slices.Contains(retired, member) }) {
			continue
		}
		var left, notReady int
		for _, member := range group.Members {
			agent, remains := remaining.On(member)
			if remains {
				left++
			}
			if remains && !agent.Node.Ready {
				notReady++
			}
		}
		sentences = append(sentences, fmt.Sprintf("%s has %s now, and %s.", group.Name, phrase.Count(len(group.Members), "member", "members"), describeQuorum(left, notReady)))
	}
	return sentences
}

func isRetired(agent agentreport.Agent) bool {
	if agent.Report == nil {
		return false
	}
	retires := func(r ds.Request) bool { return r.Purpose == string(model.Retirement) }
	hasRetired := slices.ContainsFunc(agent.Report.History, func(past model.Summary) bool {
		return past.Outcome == model.Succeeded && slices.ContainsFunc(past.Requests, retires)
	})
	return slices.ContainsFunc(agent.Report.Requests, retires) || hasRetired && agent.Node.Unschedulable
}

func describeQuorum(members, notReady int) string {
	if members == 0 {
		return "will have none: it ends with the last one"
	}
	left := fmt.Sprintf("will have %d", members)
	if notReady > 0 {
		left += fmt.Sprintf(" (%d not Ready)", notReady)
	}
	majority := members/2 + 1
	switch spare := members - notReady - majority; {
	case spare < 0:
		return left + ": that is no majority, so it will stop"
	case spare == 0:
		return left + ": it will have none to spare, so it stops whenever a member fails or reboots"
	default:
		return fmt.Sprintf("%s: it will keep its majority with %d more down", left, spare)
	}
}

// ReportedQuorums returns a configuration that has only the groups which any agent is configured with.
func ReportedQuorums(agents Agents) model.Config {
	var quorums []model.Quorum
	for _, agent := range agents {
		if agent.Report == nil || agent.Report.Config == nil {
			continue
		}
		rules, _ := agent.Report.Config.Rules() // one that is not valid names no group
		for _, quorum := range rules.Quorums {
			if !slices.ContainsFunc(quorums, func(known model.Quorum) bool { return known.Name == quorum.Name }) {
				quorums = append(quorums, quorum)
			}
		}
	}
	return model.Config{Quorums: quorums}
}

// GroupsMissing lists the groups that are down to fewer than three members, and whose members still miss that node.
func GroupsMissing(agents Agents, lease model.Lease, name string) (groups []turn.QuorumGroup) {
	config := ReportedQuorums(agents)
	nodes := agents.Nodes()
	for _, node := range nodes {
		roster, _ := node.Roster()
		for _, group := range turn.Memberships(config, node) {
			present := group.Among(nodes)
			_, missed := turn.Missing(roster[group.Key], present, lease)[name]
			listed := slices.ContainsFunc(groups, func(g turn.QuorumGroup) bool { return g.Name == group.Name })
			if missed && !listed && len(present) < turn.SmallestQuorum {
				groups = append(groups, turn.QuorumGroup{Name: group.Name, Members: slices.Sorted(maps.Keys(present))})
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
