package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
)

// Roll is how far a command from afar has come on each of its nodes.
type Roll struct {
	Name      string           `json:"name,omitempty"` // of the NodeOperation
	Operation string           `json:"operation"`
	State     model.OrderState `json:"state"`
	Nodes     []RollNode       `json:"nodes"`
	// Outage says why the API cannot be read. The rest is then what was last known.
	Outage string `json:"outage,omitempty"`
	// Left is nil if the command is no roll. The JSON leaves it out, since that has a line for each change.
	Left *TimeLeft `json:"-"`
}

// RollNode is one node of a Roll.
type RollNode struct {
	Name        string           `json:"name"`
	State       model.OrderState `json:"state"`
	Message     string           `json:"message,omitempty"`
	NeedsPerson bool             `json:"needsPerson,omitempty"`
	Remedy      string           `json:"remedy,omitempty"`
	StartedAt   time.Time        `json:"startedAt,omitzero"`
	EndedAt     time.Time        `json:"endedAt,omitzero"`
	// Agent is set while the node has not ended and its agent is not known to be alive.
	Agent model.Liveness `json:"agent,omitempty"`
}

// RollProgress shows a changing Roll: in place on a terminal, and elsewhere as a line for each change.
type RollProgress struct {
	frames *Progress
	out    io.Writer
	logged map[string]string // the last line about each node
	outage bool
	// estimated is what the last line about the time left was based on.
	estimated estimateBasis
}

type estimateBasis struct {
	nodesLeft int
	known     bool
}

// NewRollProgress writes to out.
func NewRollProgress(out io.Writer) *RollProgress {
	return &RollProgress{frames: NewProgress(out), out: out, logged: map[string]string{}}
}

// Show prints the roll. It may be called again with the same one, to update the elapsed times.
func (p *RollProgress) Show(s Screen, roll Roll) error {
	if s.Live {
		return p.frames.Replace(s, rollFrame(s, roll))
	}
	var log page
	clock := s.Now.Format(time.TimeOnly) + " "
	nodesLeft := 0
	for _, node := range roll.Nodes {
		if !node.State.Ended() {
			nodesLeft++
		}
		line := strings.TrimSuffix(fmt.Sprintf("%s %s: %s", node.Name, node.State, node.remark()), ": ")
		if p.logged[node.Name] != line {
			p.logged[node.Name] = line
			log.row(normal, clock+line)
		}
	}
	if left := roll.Left; left != nil && p.estimated != (estimateBasis{nodesLeft, left.Known}) {
		p.estimated = estimateBasis{nodesLeft, left.Known}
		log.row(normal, clock+left.String())
	}
	switch {
	case roll.Outage != "" && !p.outage:
		log.row(normal, clock+describeOutage(roll.Outage))
	case roll.Outage == "" && p.outage:
		log.row(normal, clock+"the API answers again")
	}
	p.outage = roll.Outage != ""
	_, err := io.WriteString(p.out, log.String())
	return err
}

func describeOutage(cause string) string {
	return "the API cannot be read, as happens while its own node is down; trying again: " + cause
}

func (n RollNode) remark() string {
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

func (n RollNode) style() style {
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

func (n RollNode) elapsed(now time.Time) string {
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
func rollFrame(s Screen, roll Roll) string {
	done := 0
	nameWidth := 0
	for _, node := range roll.Nodes {
		if node.style() == good {
			done++
		}
		nameWidth = max(nameWidth, runewidth.StringWidth(plain.Line(node.Name)))
	}
	label := func(node RollNode) string {
		return fmt.Sprintf("  %s  %-9s  %6s  ", runewidth.FillRight(plain.Line(node.Name), nameWidth), node.State, node.elapsed(s.Now))
	}
	head := page{Screen: s}
	head.paragraph(0, bold, fmt.Sprintf("%s: %d of %s done", roll.Operation, done, count(len(roll.Nodes), "node")))
	if roll.Left != nil {
		head.paragraph(2, faint, roll.Left.String())
	}
	if roll.Outage != "" {
		head.paragraph(2, notice, describeOutage(roll.Outage))
	}

	full := page{Screen: s, lines: slices.Clone(head.lines)}
	for _, node := range roll.Nodes {
		full.labelled(0, node.style(), label(node), normal, node.remark())
	}
	if len(full.lines) < s.Height {
		return full.String()
	}
	urgency := []style{bad, bold, notice, normal, good}
	nodes := slices.SortedStableFunc(slices.Values(roll.Nodes), func(a, b RollNode) int {
		return slices.Index(urgency, a.style()) - slices.Index(urgency, b.style())
	})
	for _, node := range nodes {
		head.row(node.style(), label(node)+node.remark())
	}
	return head.String()
}
