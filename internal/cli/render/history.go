package render

import (
	"fmt"

	"github.com/zedkube/zedkube/internal/model"
)

// History gives a paragraph for each operation, in the order given.
func History(s Screen, operations []model.Summary) string {
	p := page{Screen: s}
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
		p.labelled(0, normal, formatTime(op.StartedAt)+"  ", t, fmt.Sprintf("%s: %s after %s", op.Operation, op.Outcome, formatDuration(op.EndedAt.Sub(op.StartedAt))))
		for _, r := range op.Requests {
			p.field("request: ", describeRequest(r))
		}
		p.field("spent:   ", timings(op.Timings))
		p.field("cause:   ", op.Message)
	}
	return p.String()
}
