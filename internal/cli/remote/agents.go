package remote

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
)

// Agents are a site's Nodes with what their agents report, by name.
type Agents []agentreport.Agent

// Nodes returns the Nodes alone.
func (all Agents) Nodes() (nodes []model.Node) {
	for _, agent := range all {
		nodes = append(nodes, agent.Node)
	}
	return nodes
}

// On returns the agent of that Node.
func (all Agents) On(node string) (agent agentreport.Agent, found bool) {
	i := slices.IndexFunc(all, func(a agentreport.Agent) bool { return a.Node.Name == node })
	if i < 0 {
		return agentreport.Agent{}, false
	}
	return all[i], true
}

// Names returns the Nodes' names.
func (all Agents) Names() (names []string) {
	for _, agent := range all {
		names = append(names, agent.Node.Name)
	}
	return names
}

// deadAgents tracks for how long each agent has read as dead without a break.
// Its times are how long the API has answered, since no agent can report during an outage.
type deadAgents map[string]time.Duration

// deadTimeout outlasts an upgrade of the agent, and the wait for its next heartbeat after an outage.
const deadTimeout = 90 * time.Second

// update returns the agents that are dead now, each with the time since which it is.
func (d deadAgents) update(agents Agents, now time.Duration) deadAgents {
	next := deadAgents{}
	for _, agent := range agents {
		if agent.Liveness != agentreport.Dead {
			continue
		}
		since, known := d[agent.Node.Name]
		if !known {
			since = now
		}
		next[agent.Node.Name] = since
	}
	return next
}

func (d deadAgents) staysDead(node string, now time.Duration) bool {
	since, isDead := d[node]
	return isDead && now-since >= deadTimeout
}
