package remote

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// QuorumAfter says, for each quorum group that has one of those nodes as a member,
// what is left of it without them. Nodes that are retired, or being so, count as gone.
func QuorumAfter(agents Agents, retired []string) (sentences []string) {
	for _, group := range quorumGroups(agents) {
		var now, left, notReady int
		affected := false
		for _, agent := range agents {
			if !group.isMember(agent.Node) {
				continue
			}
			now++
			switch {
			case slices.Contains(retired, agent.Node.Name):
				affected = true
			case isRetired(agent):
			case agent.Node.Ready:
				left++
			default:
				left++
				notReady++
			}
		}
		if affected {
			sentences = append(sentences, fmt.Sprintf("%s has %s now, and %s.", group.name, phrase.Count(now, "member", "members"), describeQuorum(left, notReady)))
		}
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
		return left + ": it will have none to spare, so it stops whenever another fails or reboots"
	default:
		return fmt.Sprintf("%s: it will keep its majority with %d more down", left, spare)
	}
}

type quorumGroup struct {
	name     string
	isMember func(model.Node) bool
}

func quorumGroups(agents Agents) []quorumGroup {
	// kubeadm stacks etcd on each control-plane node, and labels only that role.
	groups := []quorumGroup{{"etcd", model.Node.IsControlPlane}}
	if slices.ContainsFunc(agents.Nodes(), model.Node.RunsEtcd) {
		groups = []quorumGroup{{"etcd", model.Node.RunsEtcd}}
	}
	if slices.ContainsFunc(agents.Nodes(), func(n model.Node) bool { return n.ServesAPI() != groups[0].isMember(n) }) {
		groups = append(groups, quorumGroup{"the control plane", model.Node.ServesAPI})
	}
	for _, agent := range agents {
		if agent.Report == nil || agent.Report.Config == nil {
			continue
		}
		rules, _ := agent.Report.Config.Rules() // one that is not valid names no group
		for _, quorum := range rules.Quorums {
			if !slices.ContainsFunc(groups, func(g quorumGroup) bool { return g.name == quorum.Name }) {
				groups = append(groups, quorumGroup{quorum.Name, func(n model.Node) bool { return quorum.Selector.Matches(n.Labels) }})
			}
		}
	}
	return groups
}
