package remote

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/gate"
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
	for _, group := range gate.QuorumGroups(ReportedQuorums(agents), agents.Nodes()) {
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
