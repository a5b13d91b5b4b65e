package render

import (
	"fmt"
	"strings"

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
	// MissingFrom has the quorum groups whose members are held because they have lost this one.
	MissingFrom []Group `json:"missingFrom,omitempty"`
}

// Group is a quorum group, with the members that it has left.
type Group struct {
	Name    string   `json:"name"`
	Members []string `json:"members"`
}

// ReleaseRisks says who holds the turn, and what can go wrong without it.
func ReleaseRisks(s Screen, r Release) string {
	p := page{Screen: s}
	switch {
	case r.Turn != nil:
		p.labelled(0, bold, r.Node+": ", normal, describeTurn(*r.Turn, s.Now))
	case !r.Cordoned:
		p.labelled(0, bold, r.Node+": ", normal, "it is missing from a quorum group")
	default:
		p.labelled(0, bold, r.Node+": ", normal, "it has no entry in the Lease, but zedkube has cordoned it")
	}
	switch {
	case !r.Exists:
		p.paragraph(2, normal, "Its Node has been deleted.")
	case r.Turn == nil && !r.Cordoned:
		p.paragraph(2, normal, "Its Node has lost the labels of a member.")
	case r.Ready:
		p.paragraph(2, normal, "Its Node is Ready. If its agent is alive, run zedkube cancel there instead: a live agent asks for the turn again.")
	default:
		p.paragraph(2, normal, "Its Node is not Ready. It counts as unavailable, turn or no turn, until it returns or its Node is deleted. "+
			"If that leaves a quorum group with fewer than three members, they go on waiting until a new one joins, or you release it again.")
	}
	if r.Cordoned && !r.Uncordon {
		p.paragraph(2, normal, "zedkube has cordoned it. It counts as unavailable until that cordon is lifted, which --uncordon does.")
	}
	freesTurn := r.Cordoned || r.Turn != nil && r.Turn.Held()
	if !freesTurn && len(r.MissingFrom) == 0 {
		p.paragraph(2, normal, "It holds no turn, so all that it loses is its place in the queue.")
		return p.String()
	}
	p.heading("Risks")
	for _, group := range r.MissingFrom {
		p.labelled(2, normal, "- ", notice, fmt.Sprintf("You accept that %s has only %s. Each may then go down, at once if it is already asked to, and %[1]s has no majority until it is back.",
			group.Name, strings.Join(group.Members, " and ")))
	}
	if len(r.MissingFrom) > 0 {
		p.labelled(2, normal, "- ", notice, "If a member does not come back, the group stays without a majority until you recover it by hand. A new member needs no release.")
	}
	if freesTurn {
		p.labelled(2, normal, "- ", notice, "Another node may go down while "+r.Node+" is down, or about to be: two nodes down at once.")
		p.labelled(2, normal, "- ", notice, "The replicas on "+r.Node+" may not have been rebuilt when the next node goes.")
	}
	if r.Uncordon {
		p.labelled(2, normal, "- ", notice, "Pods and VMs may start on "+r.Node+" just before it goes down.")
	}
	return p.String()
}
