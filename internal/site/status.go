package site

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/turn"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Status is what the API server knows about every node's operation.
type Status struct {
	Name    string       `json:"site,omitempty"` // as the agents are configured
	Nodes   []Node       `json:"nodes"`
	Holders []model.Turn `json:"holders"`
	Queue   []model.Turn `json:"queue"`   // the next comes first
	Blocked []model.Turn `json:"blocked"` // these take no place in the queue
	Halts   []Halt       `json:"halts"`
	Pauses  []Pause      `json:"pauses"`
	Orders  []Order      `json:"nodeOperations"` // the unfinished ones
	Plans   []Plan       `json:"updatePlans"`    // those that are not Ready
	Notes   []string     `json:"notes"`
	// OrdersErr is why Orders and Plans may be incomplete. It is one of the Notes too.
	OrdersErr string `json:"-"`
}

// Node is one Node, as far as drains go.
type Node struct {
	Name          string `json:"name"`
	Ready         bool   `json:"ready"`
	Unschedulable bool   `json:"unschedulable"`
	Cordoned      bool   `json:"cordoned"` // by zedkube
	Hold          string `json:"hold,omitempty"`
	SiteHold      string `json:"siteHold,omitempty"`

	// The rest comes from the agent's report.

	Agent          Agent          `json:"agent"`
	OSVersion      string         `json:"osVersion,omitempty"` // the one that runs
	Phase          ds.Phase       `json:"phase"`               // Unknown without a report
	Operation      ds.Operation   `json:"operation,omitempty"`
	Blocker        string         `json:"blocker,omitempty"` // the main one's kind, name and reason
	Requests       []ds.Request   `json:"requests,omitempty"`
	Maintenance    *ds.Request    `json:"maintenance,omitempty"` // the request for it, or for retirement
	BlockerMessage string         `json:"blockerMessage,omitempty"`
	Blockers       []ds.Blocker   `json:"blockers,omitempty"`
	MoreBlockers   int            `json:"moreBlockers,omitempty"`
	Warnings       []ds.Blocker   `json:"warnings,omitempty"`
	Failure        *ds.Failure    `json:"failure,omitempty"`
	Last           *model.Summary `json:"lastOperation,omitempty"`
}

// Agent is a node's agent.
type Agent struct {
	Liveness     model.Liveness `json:"liveness"`
	Message      string         `json:"message,omitempty"` // why it is not alive
	Version      string         `json:"version,omitempty"`
	ConfigDigest string         `json:"configDigest,omitempty"`
	Heartbeat    time.Time      `json:"heartbeat,omitzero"`
}

// Halt is a halt, with the name of its NodeOperation or UpdatePlan if that still exists.
type Halt struct {
	model.Hold
	OrderName string `json:"nodeOperation,omitempty"`
	PlanName  string `json:"updatePlan,omitempty"`
}

// Pause is a hold on the whole site, and the Nodes whose annotation says so.
type Pause struct {
	Reason string   `json:"reason"`
	Nodes  []string `json:"nodes"`
}

// Order is a NodeOperation.
type Order struct {
	Name      string           `json:"name"`
	Operation ds.Operation     `json:"operation"`
	Version   string           `json:"version,omitempty"`
	State     model.OrderState `json:"state"`
	Message   string           `json:"message,omitempty"`
	Created   time.Time        `json:"created"`
}

// Plan is an UpdatePlan.
type Plan struct {
	Order
	Stalled bool `json:"stalled"`
}

// ReadStatus reads the site. Turns, halts and pauses bear on every node, so it has them whichever nodes are chosen.
func ReadStatus(ctx context.Context, s *Site) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	if err := s.ReadNodes(ctx); err != nil {
		return Status{}, err
	}
	lease, err := s.Lease(ctx)
	if err != nil {
		return Status{}, err
	}
	orders, err := s.Orders(ctx)
	status := NewStatus(s.Agents, s.Chosen, lease, orders)
	if err != nil { // a viewer may lack the right, and is served all the same
		status.OrdersErr = err.Error()
		status.Notes = append(status.Notes, status.OrdersErr)
	}
	return status, nil
}

// NewStatus has no nil list, since its JSON has [], and not null.
func NewStatus(all, chosen Agents, lease model.Lease, orders []model.Order) Status {
	status := Status{
		Nodes: []Node{}, Holders: []model.Turn{}, Queue: []model.Turn{}, Blocked: []model.Turn{}, Halts: []Halt{},
		Pauses: pausesOf(all), Orders: unfinished(orders), Plans: unmet(orders), Notes: append([]string{}, missingMembers(all, lease)...),
	}
	status.Notes = append(status.Notes, model.KubeletsAhead(all.Nodes())...)
	for _, agent := range all {
		status.Name = cmp.Or(status.Name, agent.Node.Reported().Site)
	}
	for _, agent := range chosen {
		status.Nodes = append(status.Nodes, newNode(agent))
	}
	for _, entry := range turn.InQueueOrder(slices.Collect(maps.Values(lease.Turns))) {
		switch entry.State {
		case model.TurnWaiting:
			status.Queue = append(status.Queue, entry)
		case model.TurnBlocked:
			status.Blocked = append(status.Blocked, entry)
		default:
			status.Holders = append(status.Holders, entry)
		}
	}
	for _, halt := range lease.Halts {
		if o := FindOrder(orders, halt.OrderUID); o.IsPlan {
			status.Halts = append(status.Halts, Halt{Hold: halt, PlanName: o.Name})
		} else {
			status.Halts = append(status.Halts, Halt{Hold: halt, OrderName: o.Name})
		}
	}
	return status
}

// pausesOf lists the nodes under their reasons for holding the site.
func pausesOf(all Agents) []Pause {
	pauses := []Pause{}
	for _, agent := range all {
		node, reason := agent.Node, HoldReason(agent, model.SiteHoldAnnotation)
		if i := slices.IndexFunc(pauses, func(p Pause) bool { return p.Reason == reason }); i >= 0 {
			pauses[i].Nodes = append(pauses[i].Nodes, node.Name)
		} else if reason != "" {
			pauses = append(pauses, Pause{Reason: reason, Nodes: []string{node.Name}})
		}
	}
	return pauses
}

// IsFault reports whether there is a failure, and not merely a requester's cancelled drain, which is shown as one.
func IsFault(failure *ds.Failure) bool { return failure != nil && failure.Reason != ds.ReasonCancelled }

// HoldReason is empty only if the node lacks that annotation, or its pause has ended.
func HoldReason(agent model.Agent, annotation string) string {
	if pause, found := agent.Node.Pause(annotation); found && !pause.HasEnded(agent.ReadAt) {
		return pause.String()
	}
	return ""
}

func newNode(agent model.Agent) Node {
	n, report := agent.Node, agent.Node.Reported()
	node := Node{
		Name: n.Name, Ready: n.Ready, Unschedulable: n.Unschedulable, Cordoned: n.CordonedByAgent(),
		Hold: HoldReason(agent, model.HoldAnnotation), SiteHold: HoldReason(agent, model.SiteHoldAnnotation),
		Agent: Agent{Liveness: agent.Liveness, Version: report.Version, ConfigDigest: report.ConfigDigest, Heartbeat: report.Heartbeat},
		Phase: cmp.Or(report.Phase, "Unknown"), Operation: report.Operation, Requests: report.Requests, Failure: report.Failure,
	}
	if request := model.WithPurpose(report.Requests); request.Purpose != "" {
		node.Maintenance = &request
	}
	if report.OS != nil {
		node.OSVersion = report.OS.Running
	}
	if len(report.History) > 0 {
		node.Last = &report.History[0]
	}
	if !IsAlive(agent) { // its blockers may be long gone
		node.Agent.Message = agent.Sentence
		return node
	}
	node.Blockers = report.Blockers
	node.MoreBlockers = report.MoreBlockers
	node.Warnings = report.Warnings
	if b := report.MainBlocker(); len(report.Blockers) > 0 {
		node.Blocker = fmt.Sprintf("%s %s %s", b.Kind, model.Ref{Namespace: b.Namespace, Name: b.Name}, b.Reason)
		node.BlockerMessage = model.Sentence(b)
	}
	return node
}

func newOrder(o model.Order) Order {
	return Order{
		Name: o.Name, Operation: ds.Operation(o.Request.Kind.Name()), Version: o.Request.Version, Created: o.Created,
		State: cmp.Or(o.Status.State, model.OrderPending), Message: cmp.Or(o.Problem, o.Status.Message),
	}
}

// unmet lists the plans that are not Ready. A status from before the last edit counts for nothing.
func unmet(orders []model.Order) []Plan {
	list := []Plan{}
	for _, o := range orders {
		if o.Status.ObservedGeneration != o.Generation {
			o.Status = model.OrderStatus{}
		}
		if o.IsPlan && o.Status.State != model.OrderSucceeded {
			list = append(list, Plan{Order: newOrder(o), Stalled: o.Status.Outlook(true).Stalls()})
		}
	}
	return list
}

// unfinished lists the oldest first.
func unfinished(orders []model.Order) []Order {
	list := []Order{}
	for _, o := range orders {
		if !o.IsPlan && !o.Status.State.Ended() {
			list = append(list, newOrder(o))
		}
	}
	slices.SortStableFunc(list, func(a, b Order) int { return a.Created.Compare(b.Created) })
	return list
}
