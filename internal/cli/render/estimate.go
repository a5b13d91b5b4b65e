package render

import (
	"fmt"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Estimate is how long a node usually takes once it has its turn.
type Estimate struct {
	Seconds float64 `json:"seconds"`
	// Samples counts the past reboots that it goes by. With OfPeers they are other nodes'.
	Samples int  `json:"samples"`
	OfPeers bool `json:"ofPeers,omitempty"`
	// RollSeconds is for all the chosen nodes together, if there are several.
	RollSeconds float64 `json:"rollSeconds,omitempty"`
}

const noEstimate = "no estimate of the time, since no reboot at this site is on record"

func (p *page) estimate(f Forecast) {
	e := f.Estimate
	if e == nil {
		return
	}
	until := "until it is drained"
	if f.Operation == ds.Reboot {
		until = "until it is back at work"
	}
	whose := "this node"
	if e.OfPeers {
		whose = "other nodes"
	}
	p.paragraph(0, normal, fmt.Sprintf("It takes about %s from its turn %s, going by %s of %s.",
		formatSeconds(e.Seconds), until, count(e.Samples, "reboot"), whose))
}

// lackOfEstimate is said once, since a site has an estimate for every node or for none.
func (p *page) lackOfEstimate(f Forecast) {
	if f.Estimate == nil {
		p.paragraph(0, faint, "There is "+noEstimate+".")
	}
}

func (p *page) rollEstimate(f Forecast) {
	if f.Estimate != nil && f.Estimate.RollSeconds > 0 {
		p.paragraph(0, normal, "A roll of these nodes takes about "+formatSeconds(f.Estimate.RollSeconds)+", if nothing holds it up.")
	}
}

func formatSeconds(seconds float64) string {
	return formatDuration(time.Duration(seconds * float64(time.Second)).Round(time.Second))
}

// TimeLeft is the work that a roll has left, without any wait for a window or a person.
type TimeLeft struct {
	Known bool
	Work  time.Duration
}

func (t TimeLeft) String() string {
	switch {
	case !t.Known:
		return noEstimate
	case t.Work < time.Second:
		return "it takes longer than past reboots did"
	}
	return "about " + formatDuration(t.Work) + " of work left"
}

// DrainLeft is the TimeLeft until this node is drained, by its own history alone.
type DrainLeft TimeLeft

func (d DrainLeft) String() string {
	switch {
	case !d.Known:
		return "no estimate of the time, since no reboot of this node is on record"
	case d.Work < time.Second:
		return "the drain takes longer than past ones did"
	}
	return "about " + formatDuration(d.Work) + " of work left until it is drained"
}
