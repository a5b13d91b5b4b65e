package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// History gives a paragraph for each operation, in the order given.
func History(s Screen, operations []model.Summary) string {
	p := page{Screen: s}
	p.history(operations)
	return p.String()
}

// NodeHistory is the last few operations of one node, as its agent has reported them.
type NodeHistory struct {
	Node string `json:"node"`
	// Known is false if the node has no report, so that no operations does not mean none.
	Known      bool            `json:"known"`
	Operations []model.Summary `json:"operations"`
	Notes      []string        `json:"notes"`
}

// Histories is History for several nodes.
func Histories(s Screen, nodes []NodeHistory) string {
	p := page{Screen: s}
	for _, n := range nodes {
		p.heading("== " + n.Node + " ==")
		if n.Known {
			p.history(n.Operations)
		}
		p.notes(n.Notes)
	}
	return p.String()
}

func (p *page) history(operations []model.Summary) {
	if len(operations) == 0 {
		p.paragraph(0, normal, "No operation has ended on this node yet.")
	}
	for _, op := range operations {
		t := notice
		switch op.Outcome {
		case model.Succeeded:
			t = good
		case model.Failed:
			t = bad
		}
		p.blankLine()
		p.labelled(0, normal, formatTime(op.StartedAt)+"  ", t, fmt.Sprintf("%s: %s after %s", operationOf(op), outcomeOf(op), formatDuration(op.EndedAt.Sub(op.StartedAt))))
		for _, r := range op.Requests {
			p.field("request: ", describeRequest(r))
		}
		p.field("spent:   ", timings(op.Timings))
		p.field("cause:   ", op.Message)
	}
}

// operationOf calls a drain by its purpose, if it had one.
func operationOf(past model.Summary) string {
	if past.Operation != ds.Drain {
		return string(past.Operation)
	}
	return cmp.Or(model.WithPurpose(past.Requests).Purpose, string(past.Operation))
}

// outcomeOf tells a halt from a cancellation. The stored outcome is Withdrawn for both, and only the message differs.
func outcomeOf(past model.Summary) string {
	if past.Outcome == model.Withdrawn && strings.Contains(past.Message, " is halted") {
		return "Halted"
	}
	return string(past.Outcome)
}
