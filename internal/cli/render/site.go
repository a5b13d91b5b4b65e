package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/site"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// SiteStatus lists the nodes, what each has to say, who has a turn, and what holds the site.
func SiteStatus(s Screen, status site.Status) string {
	p := page{Screen: s}
	if status.Name != "" {
		p.paragraph(0, bold, "Site "+status.Name)
	}
	rows := [][]string{{"NODE", "READY", "CORDON", "PHASE", "AGENT", "CONFIG", "VERSION", "OS"}}
	for _, n := range status.Nodes {
		rows = append(rows, nodeRow(n))
	}
	p.table(rows)
	if len(groupBy(status.Nodes, func(n site.Node) string { return n.OSVersion })) > 1 {
		p.blankLine()
		p.paragraph(0, notice, "The nodes differ: "+osVersions(status.Nodes))
	}
	for _, n := range status.Nodes {
		p.nodeDetails(n)
	}

	if len(status.Holders) == 0 {
		p.heading("No node holds a turn")
	}
	p.turns("Turns", status.Holders)
	p.turns("Queue, the next first", status.Queue)
	p.turns("Blocked, and not in the queue", status.Blocked)
	p.pauses(status)
	p.halts(status.Halts)
	p.orders("Unfinished NodeOperations", status.Orders)
	var plans []site.Order
	for _, plan := range status.Plans {
		plans = append(plans, plan.Order)
	}
	p.orders("UpdatePlans that are not Ready", plans)
	p.notes(status.Notes)
	return p.String()
}

func nodeRow(n site.Node) []string {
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
	return []string{
		n.Name, ready, cordon, phaseOf(n), string(n.Agent.Liveness), cmp.Or(n.Agent.ConfigDigest, "-"), cmp.Or(n.Agent.Version, "-"), cmp.Or(n.OSVersion, "-"),
	}
}

func phaseOf(n site.Node) string {
	phase := model.PhaseName(n.Phase)
	switch {
	case n.Maintenance != nil && n.Operation == ds.Drain:
		return fmt.Sprintf("%s (%s)", phase, n.Maintenance.Purpose)
	case n.Operation != "":
		return fmt.Sprintf("%s (%s)", phase, n.Operation)
	}
	return phase
}

// nodeDetails adds nothing for a node that has nothing to say.
func (p *page) nodeDetails(n site.Node) {
	details := page{Screen: p.Screen}
	if n.Agent.Liveness == model.AgentDead {
		details.labelled(2, bad, "agent:   ", normal, n.Agent.Message)
	} else {
		details.field("agent:   ", n.Agent.Message)
	}
	details.requests(n.Requests)
	details.mainBlocker(n)
	details.failure(n.Failure)
	for _, w := range n.Warnings {
		details.labelled(2, notice, "warning: ", normal, model.Sentence(w))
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

func (p *page) mainBlocker(n site.Node) {
	if len(n.Blockers) == 0 {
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

func (p *page) pauses(status site.Status) {
	if len(status.Pauses) > 0 || slices.ContainsFunc(status.Nodes, func(n site.Node) bool { return n.Hold != "" }) {
		p.heading("Paused")
	}
	for _, pause := range status.Pauses {
		p.labelled(2, notice, "the site: ", normal, fmt.Sprintf("%s (set on %s; zedkube resume lifts it)", pause.Reason, listNames(pause.Nodes, fewNames)))
	}
	for _, n := range status.Nodes {
		if n.Hold != "" {
			p.labelled(2, notice, n.Name+": ", normal, n.Hold)
		}
	}
}

func (p *page) halts(halts []site.Halt) {
	if len(halts) > 0 {
		p.heading("Halted")
	}
	for _, halt := range halts {
		p.paragraph(2, bad, fmt.Sprintf("%s has failed on %s at %s", haltSubject(halt), halt.Node, formatTime(halt.At)))
		p.paragraph(4, normal, halt.Cause)
		if halt.UntilBack {
			p.paragraph(4, normal, "This ends by itself once that is back. To go on without it, run zedkube retry --all.")
		} else {
			p.paragraph(4, normal, "This lasts until zedkube retry --all has let the failed node go first.")
		}
	}
}

func haltSubject(h site.Halt) string {
	var parts []string
	if h.Version != "" {
		parts = append(parts, "the update to "+h.Version)
	}
	if h.OrderName != "" {
		parts = append(parts, "NodeOperation "+h.OrderName)
	}
	if h.PlanName != "" {
		parts = append(parts, "UpdatePlan "+h.PlanName)
	}
	return cmp.Or(strings.Join(parts, " of "), "an operation")
}

func (p *page) orders(heading string, orders []site.Order) {
	if len(orders) > 0 {
		p.heading(heading)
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

// Line sums up one site of several: a verdict in a word, and then the reasons, the gravest first.
type Line struct {
	verdict string
	style   style
	reasons []string
}

// NeedsPerson reports whether the verdict is that something there does not end by itself.
func (l Line) NeedsPerson() bool { return l.style == bad }

// Format returns exactly one line, aligned with those of the other contexts.
func (l Line) Format(s Screen, context string, contexts []string) string {
	p := page{Screen: s}
	p.row(l.style, fmt.Sprintf("%s%-9s  %s", Label(context, contexts), l.verdict, strings.Join(l.reasons, "; ")))
	return p.String()
}

// Label starts a line about one context. It is as wide as those of the others.
func Label(context string, contexts []string) string {
	width := 0
	for _, name := range contexts {
		width = max(width, runewidth.StringWidth(phrase.Line(name)))
	}
	return runewidth.FillRight(phrase.Line(context), width+2)
}

// ErrorLine is for a site that could not be read.
func ErrorLine(message string) Line { return Line{"Error", bad, []string{message}} }

// SiteLine sums up a site's status.
func SiteLine(status site.Status) Line {
	var activity, remarks []string
	var standing []site.Halt
	for _, halt := range status.Halts {
		switch {
		case !isLeftBehind(halt, status):
			standing = append(standing, halt)
		case halt.Version != "":
			remarks = append(remarks, halt.Version+" has failed, and is no longer asked for")
		}
	}
	trouble := haltReasons(standing)
	if len(status.Pauses) > 0 {
		activity = append(activity, "under a pause: "+status.Pauses[0].Reason)
	}
	for _, n := range status.Nodes {
		if text := troubleOf(n, status); text != "" {
			trouble = append(trouble, text)
		} else if text := activityOf(n); text != "" {
			activity = append(activity, text)
		}
	}
	for _, plan := range status.Plans {
		text := fmt.Sprintf("UpdatePlan %s to %s is %s", plan.Name, plan.Version, plan.State)
		switch {
		case !plan.Stalled:
			activity = append(activity, text)
		case len(trouble) > 0: // that has the cause
			trouble = append(trouble, text)
		default:
			trouble = append(trouble, text+": "+clipCause(plan.Message))
		}
	}
	if status.OrdersErr != "" {
		trouble = append(trouble, status.OrdersErr)
	}
	if len(status.Orders) > 0 {
		activity = append(activity, count(len(status.Orders), "unfinished NodeOperation"))
	}
	// The versions come first, since a terminal cuts the line short.
	reasons := slices.Concat([]string{osVersions(status.Nodes)}, trouble, activity, remarks)
	switch {
	case len(trouble) > 0:
		return Line{"Attention", bad, reasons}
	case len(activity) > 0:
		return Line{"Busy", notice, reasons}
	}
	return Line{"Idle", good, reasons}
}

// osVersions says how many nodes run each version, such as "OS 2.1 on 1 node, 1.0 on 2 nodes".
func osVersions(nodes []site.Node) string {
	var parts []string
	for _, group := range groupBy(nodes, func(n site.Node) string { return n.OSVersion }) {
		parts = append(parts, cmp.Or(group[0].OSVersion, "unknown")+" on "+count(len(group), "node"))
	}
	return "OS " + strings.Join(parts, ", ")
}

// isLeftBehind reports whether the halt only keeps a failed version from coming back, as after a return to the old one.
func isLeftBehind(halt site.Halt, status site.Status) bool {
	hasMovedOn := func(n site.Node) bool { return n.Name == halt.Node && n.Phase == ds.Idle && n.Failure == nil }
	isHalted := func(n site.Node) bool {
		return slices.ContainsFunc(n.Blockers, func(b ds.Blocker) bool { return b.Reason == ds.ReasonHalted })
	}
	isAskedFor := len(status.Plans)+len(status.Orders) > 0 || slices.ContainsFunc(status.Nodes, isHalted)
	return (halt.Version != "" || halt.PlanName != "") && !isAskedFor && slices.ContainsFunc(status.Nodes, hasMovedOn)
}

// haltReasons gives each failure once, although it may have halted both a version and a NodeOperation.
func haltReasons(halts []site.Halt) (reasons []string) {
	for _, halt := range halts {
		alsoHaltsAVersion := slices.ContainsFunc(halts, func(other site.Halt) bool { return other.Version != "" && other.Node == halt.Node })
		if halt.Version != "" || !alsoHaltsAVersion {
			reasons = append(reasons, haltSubject(halt)+" is halted", halt.Node+" has failed: "+clipCause(halt.Cause))
		}
	}
	return reasons
}

// clipCause leaves room for the rest of the line. status --all has the whole text.
func clipCause(cause string) string { return runewidth.Truncate(cause, 100, "...") }

// staysOff reports whether the node is off after a shutdown while a peer is at work. Only a person can switch it on.
func staysOff(n site.Node, status site.Status) bool {
	isOff := n.Operation == ds.Shutdown && n.Agent.Liveness == model.AgentDown && !n.Ready
	return isOff && n.Maintenance == nil && slices.ContainsFunc(status.Nodes, func(peer site.Node) bool {
		return peer.Ready && peer.Operation != ds.Shutdown
	})
}

// troubleOf says why the node needs a person, or is empty. It leaves out what haltReasons says.
func troubleOf(n site.Node, status site.Status) string {
	hasFailed := site.IsFault(n.Failure)
	hasSetAHalt := hasFailed && slices.ContainsFunc(status.Halts, func(h site.Halt) bool {
		return h.Node == n.Name && n.Failure.At.Sub(h.At).Abs() < time.Minute // or else these are two failures
	})
	isHalted := len(status.Halts) > 0 && len(n.Blockers) > 0 && n.Blockers[0].Reason == ds.ReasonHalted
	waitsForAPerson := len(n.Blockers) > 0 && n.Blockers[0].Needs == ds.NeedsPerson && !model.IsDeliberate(n.Blockers[0].Reason)
	hasTurn := slices.ContainsFunc(status.Holders, func(t model.Turn) bool { return t.Node == n.Name })
	switch {
	case n.Agent.Liveness == model.AgentDead:
		return "the agent on " + n.Name + " is dead"
	case n.Agent.Liveness == model.AgentUnknown:
		return n.Agent.Message
	case !n.Ready && n.Agent.Liveness != model.AgentDown && !hasTurn:
		return n.Name + " is not Ready"
	case staysOff(n, status):
		return n.Name + " is off after its shutdown, until someone switches it on"
	case hasFailed && !hasSetAHalt:
		return n.Name + " has failed: " + clipCause(n.Failure.Message)
	case waitsForAPerson && !isHalted:
		return n.Name + " is blocked by " + n.BlockerMessage
	case slices.ContainsFunc(n.Warnings, func(w ds.Blocker) bool { return w.Reason == ds.ReasonBadConfig }):
		return n.Name + " has a mistake in its configuration"
	case slices.ContainsFunc(n.Warnings, func(w ds.Blocker) bool { return w.Reason == ds.ReasonBadInput }):
		return n.Name + " has an input that it cannot use"
	}
	return ""
}

// activityOf says what the node is doing, or is empty.
func activityOf(n site.Node) string {
	switch {
	case n.Maintenance != nil:
		return fmt.Sprintf("%s is in %s", n.Name, n.Maintenance.Purpose)
	case n.Agent.Liveness == model.AgentDown:
		return n.Name + " is down"
	case n.Operation != "":
		return n.Name + " " + phaseOf(n)
	case n.Hold != "":
		return n.Name + " is paused"
	}
	return ""
}

// PlanLine sums up the forecasts of a site's nodes.
func PlanLine(forecasts []Forecast) Line {
	var blocked, waiting, partial []string
	for _, f := range forecasts {
		person := slices.IndexFunc(f.Blockers, func(b ds.Blocker) bool { return b.Needs == ds.NeedsPerson })
		switch {
		case person >= 0:
			blocked = append(blocked, f.Node+": "+model.Sentence(f.Blockers[person]))
		case len(f.Blockers) > 0:
			waiting = append(waiting, f.Node+": "+model.Sentence(f.Blockers[0]))
		case !f.Safe:
			waiting = append(waiting, f.Node+": the cluster could be read only in part")
		}
		if f.Incomplete {
			partial = append(partial, f.Node)
		}
	}
	reasons := []string{fmt.Sprintf("%d of %s can start now", len(forecasts)-len(blocked)-len(waiting), count(len(forecasts), "node"))}
	if len(partial) > 0 {
		reasons = append(reasons, listNames(partial, fewNames)+" judged only in part")
	}
	reasons = slices.Concat(reasons, blocked, waiting)
	switch {
	case len(blocked) > 0:
		return Line{"Blocked", bad, reasons}
	case len(waiting) > 0:
		return Line{"Not yet", notice, reasons}
	}
	return Line{"Safe", good, reasons}
}
