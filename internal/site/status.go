package site

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/turn"
	"github.com/zedkube/zedkube/internal/report/agentreport"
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
	Notes   []string     `json:"notes"`
}

// Node is one Node, as far as drains go.
type Node struct {
	Name          string       `json:"name"`
	Ready         bool         `json:"ready"`
	Unschedulable bool         `json:"unschedulable"`
	Cordoned      bool         `json:"cordoned"` // by zedkube
	Phase         ds.Phase     `json:"phase"`
	Operation     ds.Operation `json:"operation,omitempty"`
	Blocker       string       `json:"blocker,omitempty"` // kind, name and reason, as in the status annotation
	Hold          string       `json:"hold,omitempty"`
	SiteHold      string       `json:"siteHold,omitempty"`

	// The rest comes from the agent's report.

	Agent          Agent          `json:"agent"`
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
	Liveness     agentreport.Liveness `json:"liveness"`
	Message      string               `json:"message,omitempty"` // why it is not alive
	Version      string               `json:"version,omitempty"`
	ConfigDigest string               `json:"configDigest,omitempty"`
	Heartbeat    time.Time            `json:"heartbeat,omitzero"`
}

// Halt is a halt, with the name of its NodeOperation if that still exists.
type Halt struct {
	model.Halt
	OrderName string `json:"nodeOperation,omitempty"`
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

// NewStatus reads the Nodes' annotations, and sorts the turns.
func NewStatus(nodes []model.Node, lease model.Lease) Status {
	site := Status{
		Nodes: []Node{}, Holders: []model.Turn{}, Queue: []model.Turn{}, Blocked: []model.Turn{},
		Halts: []Halt{}, Pauses: []Pause{}, Orders: []Order{}, Notes: []string{},
	}
	for _, n := range nodes {
		node := newNode(n)
		site.Nodes = append(site.Nodes, node)
		site.addPause(node)
	}
	for _, turn := range turn.InQueueOrder(slices.Collect(maps.Values(lease.Turns))) {
		switch turn.State {
		case model.TurnWaiting:
			site.Queue = append(site.Queue, turn)
		case model.TurnBlocked:
			site.Blocked = append(site.Blocked, turn)
		default:
			site.Holders = append(site.Holders, turn)
		}
	}
	for _, halt := range lease.Halts {
		site.Halts = append(site.Halts, Halt{Halt: halt})
	}
	return site
}

// addPause lists the node under its reason for holding the site, if it does.
func (s *Status) addPause(n Node) {
	if n.SiteHold == "" {
		return
	}
	i := slices.IndexFunc(s.Pauses, func(p Pause) bool { return p.Reason == n.SiteHold })
	if i < 0 {
		i = len(s.Pauses)
		s.Pauses = append(s.Pauses, Pause{Reason: n.SiteHold})
	}
	s.Pauses[i].Nodes = append(s.Pauses[i].Nodes, n.Name)
}

func newNode(n model.Node) Node {
	hold := func(key string) string {
		if why, held := n.Annotations[key]; held {
			return cmp.Or(why, "no reason given")
		}
		return ""
	}
	node := Node{
		Name:          n.Name,
		Ready:         n.Ready,
		Unschedulable: n.Unschedulable,
		Cordoned:      n.CordonedByAgent(),
		Phase:         ds.Idle,
		Hold:          hold(model.HoldAnnotation),
		SiteHold:      hold(model.SiteHoldAnnotation),
		Agent:         Agent{Liveness: agentreport.Unknown},
	}
	if n.Annotations[model.StatusAnnotation] != "" {
		operation, phase, blocker := n.Status()
		node.Operation = operation
		node.Phase = cmp.Or(phase, "Unknown")
		node.Blocker = blocker
	}
	return node
}

// AddReports adds what the agents say about their nodes.
func (s *Status) AddReports(agents []agentreport.Agent) {
	for _, agent := range agents {
		if i := slices.IndexFunc(s.Nodes, func(n Node) bool { return n.Name == agent.Node.Name }); i >= 0 {
			s.Nodes[i].addReport(agent)
		}
		if agent.Report != nil {
			s.Name = cmp.Or(s.Name, agent.Report.Site)
		}
	}
}

func (n *Node) addReport(agent agentreport.Agent) {
	n.Agent.Liveness = agent.Liveness
	if agent.Liveness != agentreport.Alive {
		n.Agent.Message = agent.Sentence
	}
	report := agent.Report
	if report == nil {
		return
	}
	n.Agent.Version = report.Version
	n.Agent.ConfigDigest = report.ConfigDigest
	n.Agent.Heartbeat = report.Heartbeat
	n.Requests = report.Requests
	if request := model.WithPurpose(report.Requests); request.Purpose != "" {
		n.Maintenance = &request
	}
	n.Failure = report.Failure
	if len(report.History) > 0 {
		n.Last = &report.History[0]
	}

	// A silent agent's blockers may be long gone. And if an agent that writes no
	// reports has taken its place, the status annotation has the newer phase.
	if agent.Liveness != agentreport.Alive {
		return
	}
	n.Phase = report.Phase
	n.Operation = report.Operation
	n.Blockers = report.Blockers
	n.MoreBlockers = report.MoreBlockers
	n.Warnings = report.Warnings
	if len(report.Blockers) > 0 {
		n.BlockerMessage = agentreport.Sentence(report.Blockers[0])
	}
}

// AddOrders adds those that have not ended, the oldest first.
func (s *Status) AddOrders(orders []model.Order) {
	for _, order := range orders {
		for i, halt := range s.Halts {
			if halt.OrderUID == order.UID {
				s.Halts[i].OrderName = order.Name
			}
		}
		if order.Status.State.Ended() {
			continue
		}
		s.Orders = append(s.Orders, Order{
			Name:      order.Name,
			Operation: cmp.Or(ds.Operation(order.Request.Purpose), order.Request.Operation),
			Version:   order.Request.Version,
			State:     cmp.Or(order.Status.State, model.OrderPending),
			Message:   cmp.Or(order.Problem, order.Status.Message),
			Created:   order.Created,
		})
	}
	slices.SortStableFunc(s.Orders, func(a, b Order) int { return a.Created.Compare(b.Created) })
}
