package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Site is what the API server knows about every node's operation.
type Site struct {
	Name    string       `json:"site,omitempty"` // as the agents are configured
	Nodes   []SiteNode   `json:"nodes"`
	Holders []model.Turn `json:"holders"`
	Queue   []model.Turn `json:"queue"`   // the next comes first
	Blocked []model.Turn `json:"blocked"` // these take no place in the queue
	Halts   []SiteHalt   `json:"halts"`
	Pauses  []SitePause  `json:"pauses"`
	Orders  []SiteOrder  `json:"nodeOperations"` // the unfinished ones
	Notes   []string     `json:"notes"`
}

// SiteNode is one Node, as far as drains go.
type SiteNode struct {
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

	Agent          SiteAgent      `json:"agent"`
	Requests       []ds.Request   `json:"requests,omitempty"`
	Maintenance    *ds.Request    `json:"maintenance,omitempty"` // the request for it, or for retirement
	BlockerMessage string         `json:"blockerMessage,omitempty"`
	Blockers       []ds.Blocker   `json:"blockers,omitempty"`
	MoreBlockers   int            `json:"moreBlockers,omitempty"`
	Warnings       []ds.Blocker   `json:"warnings,omitempty"`
	Failure        *ds.Failure    `json:"failure,omitempty"`
	Last           *model.Summary `json:"lastOperation,omitempty"`
}

// SiteAgent is a node's agent.
type SiteAgent struct {
	Liveness     agentreport.Liveness `json:"liveness"`
	Message      string               `json:"message,omitempty"` // why it is not alive
	Version      string               `json:"version,omitempty"`
	ConfigDigest string               `json:"configDigest,omitempty"`
	Heartbeat    time.Time            `json:"heartbeat,omitzero"`
}

// SiteHalt is a halt, with the name of its NodeOperation if that still exists.
type SiteHalt struct {
	model.Halt
	OrderName string `json:"nodeOperation,omitempty"`
}

// SitePause is a hold on the whole site, and the Nodes whose annotation says so.
type SitePause struct {
	Reason string   `json:"reason"`
	Nodes  []string `json:"nodes"`
}

// SiteOrder is a NodeOperation.
type SiteOrder struct {
	Name      string           `json:"name"`
	Operation ds.Operation     `json:"operation"`
	Version   string           `json:"version,omitempty"`
	State     model.OrderState `json:"state"`
	Message   string           `json:"message,omitempty"`
	Created   time.Time        `json:"created"`
}

// NewSite reads the Nodes' annotations, and sorts the turns.
func NewSite(nodes []model.Node, lease model.Lease) Site {
	site := Site{
		Nodes: []SiteNode{}, Holders: []model.Turn{}, Queue: []model.Turn{}, Blocked: []model.Turn{},
		Halts: []SiteHalt{}, Pauses: []SitePause{}, Orders: []SiteOrder{}, Notes: []string{},
	}
	for _, n := range nodes {
		site.Nodes = append(site.Nodes, newSiteNode(n))
	}
	for _, group := range groupBy(site.Nodes, func(n SiteNode) string { return n.SiteHold }) {
		pause := SitePause{Reason: group[0].SiteHold}
		for _, n := range group {
			pause.Nodes = append(pause.Nodes, n.Name)
		}
		if pause.Reason != "" {
			site.Pauses = append(site.Pauses, pause)
		}
	}
	for _, turn := range slices.SortedFunc(maps.Values(lease.Turns), model.QueueOrder) {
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
		site.Halts = append(site.Halts, SiteHalt{Halt: halt})
	}
	return site
}

func newSiteNode(n model.Node) SiteNode {
	hold := func(key string) string {
		if why, held := n.Annotations[key]; held {
			return cmp.Or(why, "no reason given")
		}
		return ""
	}
	node := SiteNode{
		Name:          n.Name,
		Ready:         n.Ready,
		Unschedulable: n.Unschedulable,
		Cordoned:      n.CordonedByAgent(),
		Phase:         ds.Idle,
		Hold:          hold(model.HoldAnnotation),
		SiteHold:      hold(model.SiteHoldAnnotation),
		Agent:         SiteAgent{Liveness: agentreport.Unknown},
	}
	if text := n.Annotations[model.StatusAnnotation]; text != "" { // "operation: phase: main blocker"
		operation, rest, _ := strings.Cut(text, ": ")
		phase, blocker, _ := strings.Cut(rest, ": ")
		node.Operation = ds.Operation(operation)
		node.Phase = ds.Phase(cmp.Or(phase, "Unknown"))
		node.Blocker = blocker
	}
	return node
}

// AddReports adds what the agents say about their nodes.
func (s *Site) AddReports(agents []agentreport.Agent) {
	for _, agent := range agents {
		if i := slices.IndexFunc(s.Nodes, func(n SiteNode) bool { return n.Name == agent.Node.Name }); i >= 0 {
			s.Nodes[i].addReport(agent)
		}
		if agent.Report != nil {
			s.Name = cmp.Or(s.Name, agent.Report.Site)
		}
	}
}

func (n *SiteNode) addReport(agent agentreport.Agent) {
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
	if i := slices.IndexFunc(report.Requests, func(r ds.Request) bool { return r.Purpose != "" }); i >= 0 {
		n.Maintenance = &report.Requests[i]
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
func (s *Site) AddOrders(orders []model.Order) {
	for _, order := range orders {
		for i, halt := range s.Halts {
			if halt.OrderUID == order.UID {
				s.Halts[i].OrderName = order.Name
			}
		}
		if order.Status.State.Ended() {
			continue
		}
		s.Orders = append(s.Orders, SiteOrder{
			Name:      order.Name,
			Operation: cmp.Or(ds.Operation(order.Request.Purpose), order.Request.Operation),
			Version:   order.Request.Version,
			State:     cmp.Or(order.Status.State, model.OrderPending),
			Message:   cmp.Or(order.Problem, order.Status.Message),
			Created:   order.Created,
		})
	}
	slices.SortStableFunc(s.Orders, func(a, b SiteOrder) int { return a.Created.Compare(b.Created) })
}
