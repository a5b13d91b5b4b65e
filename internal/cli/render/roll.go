package render

import (
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/site"

	"github.com/mattn/go-runewidth"

	"github.com/zedkube/zedkube/internal/model"
)

// Roll may be called again with the same one, to update the elapsed times. left is nil if the command is no roll.
func (p *Progress) Roll(s Screen, roll site.Roll, left *TimeLeft) string {
	if s.Live {
		return p.Replace(s, rollFrame(s, roll, left))
	}
	l := p.newLog(s)
	nodesLeft := 0
	for _, row := range roll.Nodes {
		if !row.State.Ended() {
			nodesLeft++
		}
		line := phrase.WithCause(row.Name+" "+string(row.State), remark(row))
		l.once(logKey{text: line}, line)
	}
	// It changes every second, so it is logged once for each node, when the history has that node's time.
	if left != nil && !slices.ContainsFunc(roll.Nodes, func(row site.Row) bool { return row.ReportTrails }) {
		l.once(logKey{name: "estimate", text: fmt.Sprint(nodesLeft, left.Known)}, left.String())
	}
	if outage := (logKey{name: "outage"}); roll.Outage != "" {
		l.once(outage, describeOutage(roll.Outage))
	} else if l.before[outage] {
		l.add("the API answers again")
	}
	return l.String()
}

func describeOutage(cause string) string {
	return "the API cannot be read, as happens while its own node is down; trying again: " + cause
}

func remark(n site.Row) string {
	note := map[model.Liveness]string{
		model.AgentDead:    "its agent is dead",
		model.AgentDown:    "the node is down",
		model.AgentUnknown: "no agent has reported on it",
	}[n.Agent]
	switch {
	case note == "" && n.Remedy != "":
		return n.Message + " (fix: " + n.Remedy + ")"
	case note == "" || n.Message == "":
		return n.Message + note
	}
	return n.Message + " (" + note + ")"
}

func rowStyle(n site.Row) style {
	switch {
	case n.NeedsPerson || n.State == model.OrderFailed || n.Agent == model.AgentDead:
		return bad
	case n.State == model.OrderSucceeded || n.State == model.OrderDrained:
		return good
	case n.State == model.OrderRunning:
		return bold
	case n.State == model.OrderWaiting || n.State == model.OrderPending:
		return normal
	}
	return notice
}

func elapsed(n site.Row, now time.Time) string {
	switch {
	case n.StartedAt.IsZero():
		return ""
	case n.EndedAt.IsZero():
		return formatDuration(now.Sub(n.StartedAt))
	}
	return formatDuration(n.EndedAt.Sub(n.StartedAt))
}

// rollFrame wraps the messages if they fit the screen. If they do not, each node
// gets one row, and those that are under way or in trouble come first.
func rollFrame(s Screen, roll site.Roll, left *TimeLeft) string {
	done := 0
	nameWidth := 0
	for _, node := range roll.Nodes {
		if rowStyle(node) == good {
			done++
		}
		nameWidth = max(nameWidth, runewidth.StringWidth(phrase.Line(node.Name)))
	}
	label := func(node site.Row) string {
		return fmt.Sprintf("  %s  %-9s  %6s  ", runewidth.FillRight(phrase.Line(node.Name), nameWidth), node.State, elapsed(node, s.Now))
	}
	head := page{Screen: s}
	head.paragraph(0, bold, fmt.Sprintf("%s: %d of %s done", roll.Operation, done, count(len(roll.Nodes), "node")))
	if left != nil {
		head.paragraph(2, faint, left.String())
	}
	if roll.Outage != "" {
		head.paragraph(2, notice, describeOutage(roll.Outage))
	}

	full := page{Screen: s, lines: slices.Clone(head.lines)}
	for _, node := range roll.Nodes {
		full.labelled(0, rowStyle(node), label(node), normal, remark(node))
	}
	if len(full.lines) < s.Height {
		return full.String()
	}
	urgency := []style{bad, bold, notice, normal, good}
	nodes := slices.SortedStableFunc(slices.Values(roll.Nodes), func(a, b site.Row) int {
		return slices.Index(urgency, rowStyle(a)) - slices.Index(urgency, rowStyle(b))
	})
	for _, node := range nodes {
		head.row(rowStyle(node), label(node)+remark(node))
	}
	return head.String()
}
