package site

import (
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/order"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// NodeRetry is a request that has failed or stalled on a node.
type NodeRetry struct {
	ds.Retry
	Node string
}

// Name is what messages call the request.
func (r NodeRetry) Name() string {
	return model.Request{Operation: r.Operation, Purpose: model.Purpose(r.Purpose)}.Name()
}

// OrderName is that of the NodeOperation that has made the request, or "".
func (r NodeRetry) OrderName() string {
	if name, isOrder := strings.CutPrefix(r.Source, model.OrderSourcePrefix); isOrder {
		return name
	}
	return ""
}

// RetryPlan is what a retry will do.
type RetryPlan struct {
	// Tried go again, and Refused cannot.
	Tried, Refused []NodeRetry
	// The agents lift the halts in Following once their nodes have gone first. The command lifts those in Lifted, whose nodes
	// will not go again. Those in Staying are of nodes that are not chosen, or that cannot be retried yet.
	Following, Lifted, Staying []model.Halt
}

// PlanRetry goes by what the agents say they would try. isChosen tells whose halts the command is for, since their Nodes may be gone.
func PlanRetry(chosen Agents, orders []model.Order, halts []model.Halt, isChosen func(node string) bool) (p RetryPlan) {
	for _, agent := range chosen {
		for _, retry := range retriesOf(agent, orders) {
			if !mayAnswer(agent) {
				retry.Refusal = agent.Sentence
			}
			if r := (NodeRetry{Retry: retry, Node: agent.Node.Name}); r.Refusal == "" {
				p.Tried = append(p.Tried, r)
			} else {
				p.Refused = append(p.Refused, r)
			}
		}
	}
	for _, halt := range halts {
		agent, _ := chosen.On(halt.Node)
		causes := func(r NodeRetry) bool { return r.hasCaused(halt, orders) }
		switch {
		case slices.ContainsFunc(p.Tried, causes):
			p.Following = append(p.Following, halt)
		case !isChosen(halt.Node), mayAnswer(agent) && slices.ContainsFunc(p.Refused, causes):
			p.Staying = append(p.Staying, halt)
		default:
			p.Lifted = append(p.Lifted, halt)
		}
	}
	return p
}

// mayAnswer includes an agent that reads as down, since one that has failed right after a boot may not have reported yet.
func mayAnswer(agent model.Agent) bool {
	return agent.Liveness == model.AgentAlive || agent.Liveness == model.AgentDown
}

// retriesOf takes the orders that have failed from the orders themselves, since a report may trail them.
func retriesOf(agent model.Agent, orders []model.Order) []ds.Retry {
	retries := order.Failures(orders, agent.Node.Name)
	if agent.Report == nil {
		return retries
	}
	hasFailedOrder := len(retries) > 0
	for _, retry := range agent.Report.Retries {
		name := NodeRetry{Retry: retry}.OrderName()
		i := slices.IndexFunc(orders, func(o model.Order) bool { return o.Name == name })
		isOutdated := i >= 0 && orders[i].Status.Entry(agent.Node.Name).State.Ended() || retry.Source == "" && hasFailedOrder
		if !isOutdated {
			retries = append(retries, retry)
		}
	}
	return retries
}

func (r NodeRetry) hasCaused(halt model.Halt, orders []model.Order) bool {
	isItsOrder := func(o model.Order) bool { return o.UID == halt.OrderUID && o.Name == r.OrderName() }
	isItsVersion := halt.Version != "" && halt.Version == r.Version
	return halt.Node == r.Node && !r.Stalled && (isItsVersion || slices.ContainsFunc(orders, isItsOrder))
}

// IsTryingAgain reports whether the node that has set the halt is already on its next try, and so will lift the halt itself.
func IsTryingAgain(halt model.Halt, agents Agents, orders []model.Order) bool {
	agent, _ := agents.On(halt.Node)
	if !mayAnswer(agent) || agent.Report == nil {
		return false
	}
	isUnderWay := func(o model.Order) bool {
		state := o.Status.Entry(halt.Node).State
		return holds(halt, o) && (state == model.OrderWaiting || state == model.OrderRunning)
	}
	isHalted := func(b ds.Blocker) bool { return b.Reason == ds.ReasonHalted }
	isUpdating := slices.Contains([]ds.UpdateState{ds.UpdateDownloading, ds.UpdateStaging, ds.UpdateStaged}, agent.Report.Update) &&
		!slices.ContainsFunc(slices.Concat(agent.Report.Blockers, agent.Report.Warnings), isHalted)
	return slices.ContainsFunc(orders, isUnderWay) || isUpdating && halt.Version != "" && halt.Version == agent.Report.UpdateTo
}

func holds(h model.Halt, o model.Order) bool {
	return h.Unreadable() || h.OrderUID == o.UID || h.Version != "" && h.Version == o.Request.Version
}

// Nodes lists the nodes whose agents must be told.
func (p RetryPlan) Nodes() (nodes []string) {
	for _, r := range p.Tried {
		nodes = append(nodes, r.Node)
	}
	return slices.Compact(nodes)
}

// Released lists the order's halted nodes, if the retry lets them go on.
func (p RetryPlan) Released(o model.Order) (nodes []string) {
	holdsIt := func(h model.Halt) bool { return holds(h, o) }
	if slices.ContainsFunc(p.Staying, holdsIt) || !slices.ContainsFunc(slices.Concat(p.Following, p.Lifted), holdsIt) {
		return nil
	}
	for _, entry := range o.Status.Entries {
		if entry.State == model.OrderHalted {
			nodes = append(nodes, entry.Node)
		}
	}
	return nodes
}

// Moves reports whether the retry lets some node of the order go on.
func (p RetryPlan) Moves(o model.Order) bool {
	return len(p.Released(o)) > 0 || slices.ContainsFunc(p.Tried, func(r NodeRetry) bool { return r.OrderName() == o.Name })
}
