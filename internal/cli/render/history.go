package render

import (
	"fmt"

	"github.com/zedkube/zedkube/internal/model"
)

// History gives a paragraph for each operation, in the order given.
func History(s Screen, operations []model.Summary) string {
	p := page{Screen: s}
	if len(operations) == 0 {
		p.add(0, normal, "No operation has ended on this node yet.")
	}
	for _, op := range operations {
		t := notice
		switch op.Outcome {
		case model.Succeeded:
			t = good
		case model.Failed:
			t = bad
		}
		p.gap()
		p.hang(0, normal, stamp(op.StartedAt)+"  ", t, fmt.Sprintf("%s: %s after %s", op.Operation, op.Outcome, span(op.EndedAt.Sub(op.StartedAt))))
		for _, r := range op.Requests {
			p.hang(2, faint, "request: ", normal, describeRequest(r))
		}
		if spent := timings(op.Timings); spent != "" {
			p.hang(2, faint, "spent:   ", normal, spent)
		}
		if op.Message != "" {
			p.hang(2, faint, "cause:   ", normal, op.Message)
		}
	}
	return p.String()
}
