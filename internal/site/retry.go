package site

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/util/retry"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/turn"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// NodeRetry is a request that has failed or stalled on a node.
type NodeRetry struct {
	ds.Retry
	Node string
}

// RetryPlan is what a retry will do.
type RetryPlan struct {
	// Tried go again, and Refused cannot.
	Tried, Refused []NodeRetry
	// The agents lift the halts in Following once their nodes have gone first, and those in Lifted at once. The command removes those
	// in Orphaned, whose agents are dead or gone. Those in Staying are of nodes that are not chosen, or that cannot be retried yet.
	Following, Lifted, Orphaned, Staying []model.Hold
	Orders                               []model.Order
}

// PlanRetry goes by what the chosen agents say they would try. withGone includes the halts of Nodes that have been deleted.
func PlanRetry(chosen Agents, orders []model.Order, onLease []model.Hold, withGone bool) RetryPlan {
	p := RetryPlan{Orders: orders}
	for _, agent := range chosen {
		for _, failed := range agent.Node.Reported().Retries {
			r := NodeRetry{Retry: failed, Node: agent.Node.Name}
			if !mayAnswer(agent) {
				r.Refusal = agent.Sentence
			}
			if r.Refusal == "" {
				p.Tried = append(p.Tried, r)
			} else {
				p.Refused = append(p.Refused, r)
			}
		}
		p.Refused = append(p.Refused, unheardFailures(agent, orders)...)
	}
	for _, halt := range slices.Concat(onLease, unpublishedHalts(chosen, onLease)) {
		agent, isChosen := chosen.On(halt.Node)
		hasCaused := func(r NodeRetry) bool { return r.Node == halt.Node && !r.Stalled && halts(halt, r.ID, r.Version) }
		switch {
		case !isChosen && !withGone:
			p.Staying = append(p.Staying, halt)
		case agent.Node.ReportErr != "": // its agent may be alive, and of a later release
			p.Staying = append(p.Staying, halt)
		case !mayAnswer(agent):
			p.Orphaned = append(p.Orphaned, halt)
		case slices.ContainsFunc(p.Tried, hasCaused), IsTryingAgain(halt, chosen):
			p.Following = append(p.Following, halt)
		case slices.ContainsFunc(p.Refused, hasCaused) && !halt.UntilBack:
			p.Staying = append(p.Staying, halt)
		default:
			p.Lifted = append(p.Lifted, halt)
		}
	}
	return p
}

// unheardFailures are the orders in which the peers have given up on the agent, if that has not reported since.
// A cancel that waits on its Node has dealt with them.
func unheardFailures(agent model.Agent, orders []model.Order) (failures []NodeRetry) {
	if agent.Node.Annotations[model.RequestAnnotation] == string(model.KindCancel) {
		return nil
	}
	for _, o := range orders {
		entry := o.Status.Entry(agent.Node.Name)
		if entry.Reason == ds.ReasonAgentDead && agent.Node.Reported().Heartbeat.Before(entry.EndedAt) {
			retry := ds.Retry{ID: o.ID(), Source: o.Source(), Operation: o.Request.Kind.Traits().Operation, Version: o.Request.Version, Refusal: entry.Message}
			failures = append(failures, NodeRetry{Retry: retry, Node: entry.Node})
		}
	}
	return failures
}

// mayAnswer includes an agent that reads as down, since one that has failed right after a boot may not have reported yet.
func mayAnswer(agent model.Agent) bool { return IsAlive(agent) || agent.Liveness == model.AgentDown }

// unpublishedHalts are those that an agent has yet to write to the Lease, or all of them where that has not been read.
func unpublishedHalts(agents Agents, onLease []model.Hold) (holds []model.Hold) {
	for _, agent := range agents.Where(mayAnswer) {
		if slices.ContainsFunc(onLease, func(h model.Hold) bool { return h.Node == agent.Node.Name }) {
			continue
		}
		for _, h := range agent.Node.Reported().Halts {
			scope := model.HoldScope{Release: model.Release{Version: h.Version}, OrderUID: h.Order, UntilBack: h.UntilBack}
			holds = append(holds, model.Hold{HoldScope: scope, Node: agent.Node.Name, Cause: h.Message, At: h.At})
		}
	}
	return holds
}

// halts reports whether the halt holds the request that has this ID, and for an update this version.
func halts(h model.Hold, id, version string) bool {
	return h.HoldScope == model.HoldScope{} || h.UntilBack || h.OrderUID != "" && h.OrderUID == id || h.Version != "" && h.Version == version
}

// IsTryingAgain reports whether the node that has set the halt is already on its next try, and so will lift the halt itself.
func IsTryingAgain(halt model.Hold, agents Agents) bool {
	agent, _ := agents.On(halt.Node)
	report := agent.Node.Reported()
	isListed := slices.ContainsFunc(report.Requests, func(r ds.Request) bool { return r.ID == halt.OrderUID })
	isUpdating := slices.Contains([]ds.UpdateState{ds.UpdateDownloading, ds.UpdateStaging, ds.UpdateStaged}, report.Update) && report.Phase != ds.Idle
	hasFailed := slices.ContainsFunc(report.Retries, func(r ds.Retry) bool { return !r.Stalled && halts(halt, r.ID, r.Version) })
	return mayAnswer(agent) && !hasFailed && (halt.OrderUID != "" && isListed || halt.Version != "" && halt.Version == report.UpdateTo && isUpdating)
}

// Asked lists the nodes whose agents have something to try or to lift.
func (p RetryPlan) Asked() (nodes []string) {
	for _, r := range p.Tried {
		nodes = append(nodes, r.Node)
	}
	for _, halt := range p.Lifted {
		nodes = append(nodes, halt.Node)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// Released lists the order's halted nodes, if the retry lets them go on.
func (p RetryPlan) Released(o model.Order) (nodes []string) {
	haltsIt := func(h model.Hold) bool { return halts(h, o.ID(), o.Request.Version) }
	if slices.ContainsFunc(p.Staying, haltsIt) || !slices.ContainsFunc(slices.Concat(p.Following, p.Lifted, p.Orphaned), haltsIt) {
		return nil
	}
	for _, entry := range o.Status.Entries {
		if entry.State == model.OrderHalted {
			nodes = append(nodes, entry.Node)
		}
	}
	return nodes
}

// Follower follows the retry command: the requests that it makes again, and the orders' nodes that it releases.
func (p RetryPlan) Follower(command model.Request, noWait bool) *Follower {
	f := &Follower{Request: command, NoWait: noWait}
	for _, r := range p.Tried {
		o := FindOrder(p.Orders, r.ID)
		f.Tasks = append(f.Tasks, Task{Node: r.Node, Command: command.ID, Request: r.ID, source: r.Source, IsOrder: o.UID != "", Before: o.Status.Entry(r.Node)})
	}
	for _, node := range p.Asked() {
		if !slices.ContainsFunc(f.Tasks, func(t Task) bool { return t.Node == node }) {
			f.Tasks = append(f.Tasks, Task{Node: node, Command: command.ID})
		}
	}
	if noWait {
		return f
	}
	for _, o := range p.Orders {
		for _, node := range p.Released(o) {
			f.Tasks = append(f.Tasks, Task{Node: node, Request: o.ID(), IsOrder: true, Before: o.Status.Entry(node)})
		}
	}
	// The retry of one order ends as that order's own command would have.
	if len(f.Tasks) > 0 && !slices.ContainsFunc(f.Tasks, func(t Task) bool { return !t.IsOrder || t.Request != f.Tasks[0].Request }) {
		o := FindOrder(p.Orders, f.Tasks[0].Request)
		f.Request = o.Request
		if !o.IsPlan { // which has no command of its own
			f.Order = o.Name
		}
	}
	return f
}

// Retry asks the agents, and removes the halts that no agent will. A dead one is asked too, since it would write its halts again at its return.
func (s *Site) Retry(ctx context.Context, p RetryPlan, command model.Request) error {
	for _, node := range s.Chosen.Names() {
		if slices.Contains(p.Asked(), node) || slices.ContainsFunc(p.Orphaned, func(h model.Hold) bool { return h.Node == node }) {
			if err := s.Ask(ctx, node, command); err != nil {
				return err
			}
		}
	}
	if len(p.Orphaned) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	client, err := turn.New(s.Connection, s.Config.Turns.Namespace)
	if err != nil {
		return err
	}
	// A halt that has come since the operator was shown these stays.
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := s.Lease(ctx)
		if err != nil {
			return err
		}
		return client.RemoveHalts(ctx, lease, p.Orphaned)
	})
	if err != nil {
		return fmt.Errorf("cannot lift the halt: %s", kube.Explain(err))
	}
	return nil
}
