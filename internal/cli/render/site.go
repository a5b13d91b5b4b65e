package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/cli/sitestatus"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// SiteStatus lists the nodes, what each has to say, who has a turn, and what holds the site.
func SiteStatus(s Screen, site sitestatus.Site) string {
	p := page{Screen: s}
	if site.Name != "" {
		p.paragraph(0, bold, "Site "+site.Name)
	}
	rows := [][]string{{"NODE", "READY", "CORDON", "PHASE", "AGENT", "CONFIG", "VERSION"}}
	for _, n := range site.Nodes {
		rows = append(rows, nodeRow(n))
	}
	p.table(rows)
	for _, n := range site.Nodes {
		p.nodeDetails(n)
	}

	if len(site.Holders) == 0 {
		p.heading("No node holds a turn")
	}
	p.turns("Turns", site.Holders)
	p.turns("Queue, the next first", site.Queue)
	p.turns("Blocked, and not in the queue", site.Blocked)
	p.holds(site)
	p.halts(site.Halts)
	p.orders(site.Orders)
	p.notes(site.Notes)
	return p.String()
}

func nodeRow(n sitestatus.Node) []string {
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
	return []string{n.Name, ready, cordon, phaseOf(n), string(n.Agent.Liveness), cmp.Or(n.Agent.ConfigDigest, "-"), cmp.Or(n.Agent.Version, "-")}
}

func phaseOf(n sitestatus.Node) string {
	switch {
	case n.Maintenance != nil && n.Operation == ds.Drain:
		return fmt.Sprintf("%s (%s)", n.Phase, n.Maintenance.Purpose)
	case n.Operation != "":
		return fmt.Sprintf("%s (%s)", n.Phase, n.Operation)
	}
	return string(n.Phase)
}

// nodeDetails adds nothing for a node that has nothing to say.
func (p *page) nodeDetails(n sitestatus.Node) {
	details := page{Screen: p.Screen}
	if n.Agent.Liveness == agentreport.Dead {
		details.labelled(2, bad, "agent:   ", normal, n.Agent.Message)
	} else {
		details.field("agent:   ", n.Agent.Message)
	}
	for _, r := range n.Requests {
		details.field("request: ", describeRequest(r)+", at "+formatTime(r.RequestedAt))
	}
	details.mainBlocker(n)
	if f := n.Failure; f != nil {
		details.labelled(2, bad, "failed:  ", normal, fmt.Sprintf("%s (%s, %s)", f.Message, f.Reason, formatTime(f.At)))
	}
	for _, w := range n.Warnings {
		details.labelled(2, notice, "warning: ", normal, agentreport.Sentence(w))
	}
	if last := n.Last; last != nil {
		text := fmt.Sprintf("%s %s at %s", operationOf(*last), outcomeOf(*last), formatTime(last.EndedAt))
		if last.Message != "" && n.Failure == nil {
			text += ": " + last.Message
		}
		details.field("last:    ", text)
	}
	if len(details.lines) > 0 {
		p.heading(n.Name)
		p.lines = append(p.lines, details.lines...)
	}
}

func (p *page) mainBlocker(n sitestatus.Node) {
	if len(n.Blockers) == 0 {
		if n.Agent.Liveness != agentreport.Alive {
			p.field("waits:   ", n.Blocker) // all that an agent without a report tells
		}
		return
	}
	text := fmt.Sprintf("%s [%s]", n.BlockerMessage, n.Blockers[0].Reason) // the reason is the runbook's key
	if others := len(n.Blockers) - 1 + n.MoreBlockers; others > 0 {
		text += fmt.Sprintf(" (and %d more)", others)
	}
	switch main := n.Blockers[0]; main.Needs {
	case ds.NeedsWork:
		p.field("doing:   ", text)
	case ds.NeedsPerson:
		p.labelled(2, bad, "blocked: ", normal, text)
		p.field("fix:     ", main.Remedy)
	default:
		p.labelled(2, notice, "waits:   ", normal, text)
		p.field("fix:     ", main.Remedy)
	}
}

func (p *page) turns(title string, turns []model.Turn) {
	if len(turns) > 0 {
		p.heading(title)
	}
	for _, turn := range turns {
		p.labelled(2, normal, turn.Node+": ", normal, describeTurn(turn, p.Now))
	}
}

func describeTurn(turn model.Turn, now time.Time) string {
	if turn.State == model.TurnUnknown {
		return "its entry in the Lease cannot be read, and counts as a turn"
	}
	// A node that has stepped aside gives the time of its next try.
	if turn.State == model.TurnBlocked && turn.Since.After(now) {
		return fmt.Sprintf("%s, next try at %s, for %s", turn.State, formatTime(turn.Since), turn.Why)
	}
	return fmt.Sprintf("%s since %s, for %s", turn.State, formatTime(turn.Since), turn.Why)
}

func (p *page) holds(site sitestatus.Site) {
	if len(site.Pauses) > 0 || slices.ContainsFunc(site.Nodes, func(n sitestatus.Node) bool { return n.Hold != "" }) {
		p.heading("Holds")
	}
	for _, pause := range site.Pauses {
		p.labelled(2, notice, "the site is ", normal, fmt.Sprintf("%s (set on %s; zedkube resume lifts it)", pauseReason(pause), listNames(pause.Nodes, fewNames)))
	}
	for _, n := range site.Nodes {
		if n.Hold != "" {
			p.labelled(2, notice, n.Name+": ", normal, n.Hold)
		}
	}
}

func (p *page) halts(halts []sitestatus.Halt) {
	if len(halts) > 0 {
		p.heading("Halted, until zedkube retry --all has let the failed node go first")
	}
	for _, halt := range halts {
		p.paragraph(2, bad, fmt.Sprintf("%s has failed on %s at %s", haltSubject(halt), halt.Node, formatTime(halt.At)))
		p.paragraph(4, normal, halt.Message)
	}
}

func haltSubject(h sitestatus.Halt) string {
	var parts []string
	if h.Version != "" {
		parts = append(parts, "the update to "+h.Version)
	}
	if h.OrderName != "" {
		parts = append(parts, "NodeOperation "+h.OrderName)
	}
	return cmp.Or(strings.Join(parts, " of "), "an operation")
}

func (p *page) orders(orders []sitestatus.Order) {
	if len(orders) > 0 {
		p.heading("Unfinished NodeOperations")
	}
	for _, order := range orders {
		text := string(order.Operation)
		if order.Version != "" {
			text += " to " + order.Version
		}
		text += ", " + string(order.State)
		if order.Message != "" {
			text += ": " + order.Message
		}
		p.labelled(2, normal, order.Name+": ", normal, text)
	}
}

func (p *page) notes(notes []string) {
	for _, note := range notes {
		p.blankLine()
		p.labelled(0, faint, "Note: ", normal, note)
	}
}
