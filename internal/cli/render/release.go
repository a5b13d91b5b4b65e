package render

import (
	"github.com/zedkube/zedkube/internal/model"
)

// Release is what an operator is about to take from a node.
type Release struct {
	Node     string      `json:"node"`
	Exists   bool        `json:"exists"`
	Ready    bool        `json:"ready"`
	Turn     *model.Turn `json:"turn"`
	Cordoned bool        `json:"cordoned"` // by zedkube
	Uncordon bool        `json:"uncordon"`
}

// ReleaseRisks says who holds the turn, and what can go wrong without it.
func ReleaseRisks(s Screen, r Release) string {
	p := page{Screen: s}
	if r.Turn != nil {
		p.labelled(0, bold, r.Node+": ", normal, describeTurn(*r.Turn, s.Now))
	} else {
		p.labelled(0, bold, r.Node+": ", normal, "it has no entry in the Lease, but zedkube has cordoned it")
	}
	switch {
	case !r.Exists:
		p.paragraph(2, normal, "Its Node has been deleted.")
	case r.Ready:
		p.paragraph(2, normal, "Its Node is Ready. If its agent is alive, run zedkube cancel there instead: a live agent asks for the turn again.")
	default:
		p.paragraph(2, normal, "Its Node is not Ready. It counts as unavailable, turn or no turn, until it returns or its Node is deleted.")
	}
	if r.Cordoned && !r.Uncordon {
		p.paragraph(2, normal, "zedkube has cordoned it. It counts as unavailable until that cordon is lifted, which --uncordon does.")
	}
	if r.Turn != nil && !r.Cordoned && (r.Turn.State == model.TurnWaiting || r.Turn.State == model.TurnBlocked) {
		p.paragraph(2, normal, "It holds no turn, so all that it loses is its place in the queue.")
		return p.String()
	}
	p.heading("Risks")
	p.labelled(2, normal, "- ", notice, "Another node may go down while "+r.Node+" is down, or about to be: two nodes down at once.")
	p.labelled(2, normal, "- ", notice, "The replicas on "+r.Node+" may not have been rebuilt when the next node goes.")
	if r.Uncordon {
		p.labelled(2, normal, "- ", notice, "Pods and VMs may start on "+r.Node+" just before it goes down.")
	}
	return p.String()
}
