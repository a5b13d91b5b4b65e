package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Site is what the API server knows about every node's operation.
type Site struct {
	Nodes   []SiteNode   `json:"nodes"`
	Holders []model.Turn `json:"holders"`
	Queue   []model.Turn `json:"queue"`   // the next comes first
	Blocked []model.Turn `json:"blocked"` // these take no place in the queue
}

// SiteNode is one Node, as far as drains go.
type SiteNode struct {
	Name          string       `json:"name"`
	Ready         bool         `json:"ready"`
	Unschedulable bool         `json:"unschedulable"`
	Cordoned      bool         `json:"cordoned"` // by zedkube
	Phase         ds.Phase     `json:"phase"`
	Operation     ds.Operation `json:"operation,omitempty"`
	Blocker       string       `json:"blocker,omitempty"`
	Hold          string       `json:"hold,omitempty"`
	SiteHold      string       `json:"siteHold,omitempty"`
}

// NewSite reads the Nodes' annotations, and sorts the turns.
func NewSite(nodes []model.Node, lease model.Lease) Site {
	site := Site{Nodes: []SiteNode{}, Holders: []model.Turn{}, Queue: []model.Turn{}, Blocked: []model.Turn{}}
	for _, n := range nodes {
		site.Nodes = append(site.Nodes, newSiteNode(n))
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

// SiteStatus lists the nodes, who has a turn, and who waits for one.
func SiteStatus(s Screen, site Site) string {
	p := page{Screen: s}
	rows := [][]string{{"NODE", "READY", "CORDON", "PHASE"}}
	for _, n := range site.Nodes {
		rows = append(rows, nodeRow(n))
	}
	p.table(rows)
	if len(site.Holders) == 0 {
		p.heading("No node holds a turn")
	}
	p.turns("Turns", site.Holders)
	p.turns("Queue, the next first", site.Queue)
	p.turns("Blocked, and not in the queue", site.Blocked)
	if slices.ContainsFunc(site.Nodes, func(n SiteNode) bool { return n.Hold != "" || n.SiteHold != "" }) {
		p.heading("Holds")
	}
	for _, n := range site.Nodes {
		if n.Hold != "" {
			p.labelled(2, notice, n.Name+": ", normal, n.Hold)
		}
		if n.SiteHold != "" {
			p.labelled(2, notice, "the site: ", normal, n.SiteHold+" (set on "+n.Name+")")
		}
	}
	return p.String()
}

func nodeRow(n SiteNode) []string {
	ready := "no"
	if n.Ready {
		ready = "yes"
	}
	cordon := "-"
	if n.Cordoned {
		cordon = "zedkube"
	} else if n.Unschedulable {
		cordon = "other"
	}
	phase := string(n.Phase)
	if n.Operation != "" {
		phase += " (" + string(n.Operation) + ")"
	}
	if n.Blocker != "" {
		phase += ": " + n.Blocker
	}
	return []string{n.Name, ready, cordon, phase}
}

func (p *page) turns(title string, turns []model.Turn) {
	if len(turns) > 0 {
		p.heading(title)
	}
	for _, turn := range turns {
		p.labelled(2, normal, turn.Node+": ", normal, describeTurn(turn))
	}
}

func describeTurn(turn model.Turn) string {
	if turn.State == model.TurnUnknown {
		return "its entry in the Lease cannot be read, and counts as a turn"
	}
	return fmt.Sprintf("%s since %s, for %s", turn.State, formatTime(turn.Since), turn.Why)
}
