package render

import (
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Forecast is a preview, with notes on what it could not take into account.
type Forecast struct {
	model.Preview
	Notes []string `json:"notes"`
	// Incomplete is set if the node's agent applies rules that the preview could not. A note says which.
	Incomplete bool `json:"incomplete,omitempty"`
	// Estimate is nil if the site has no history to go by.
	Estimate *Estimate `json:"estimate,omitempty"`
}

// Plan gives the verdict, what would happen to each workload, and what is in the way.
func Plan(s Screen, f Forecast) string { return Plans(s, []Forecast{f}) }

// Plans is Plan for several nodes. A note that they share appears once.
func Plans(s Screen, forecasts []Forecast) string {
	s.Now = time.Time{} // nothing in a forecast has lasted yet
	p := page{Screen: s}
	if len(forecasts) > 1 {
		for _, f := range forecasts {
			p.verdict(f.Preview)
		}
		p.rollEstimate(forecasts[0])
		p.lackOfEstimate(forecasts[0])
	}
	var notes []string
	for _, f := range forecasts {
		p.blankLine()
		if len(forecasts) > 1 {
			p.paragraph(0, bold, "== "+f.Node+" ==")
		}
		p.verdict(f.Preview)
		p.estimate(f)
		if len(forecasts) == 1 {
			p.lackOfEstimate(f)
		}
		p.items(f.Items)
		p.blockers(f.Blockers, f.Warnings)
		for _, note := range f.Notes {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	p.notes(notes)
	return p.String()
}

func (p *page) verdict(preview model.Preview) {
	what := fmt.Sprintf("a %s of %s", preview.Operation, preview.Node)
	switch {
	case preview.Safe:
		p.labelled(0, good, "Safe: ", normal, what+" can start now.")
	case slices.ContainsFunc(preview.Blockers, func(b ds.Blocker) bool { return b.Needs == ds.NeedsPerson }):
		p.labelled(0, bad, "Blocked: ", normal, fmt.Sprintf("%s has %s.", what, count(len(preview.Blockers), "blocker")))
	case len(preview.Blockers) == 1 && preview.Blockers[0].Reason == ds.ReasonUnchecked:
		p.labelled(0, notice, "Not known: ", normal, what+" can start if its health check passes.")
	default:
		p.labelled(0, notice, "Not yet: ", normal, fmt.Sprintf("%s would wait for %s.", what, count(len(preview.Blockers), "blocker")))
	}
}

func (p *page) items(items []model.Item) {
	sections := []struct {
		fate  model.Fate
		title string
	}{
		{model.Move, "Would migrate"},
		{model.Stop, "Would stop"},
		{model.TakeOffline, "Would go offline"},
		{model.Copy, "Would copy"},
		{model.Evict, "Would evict"},
	}
	for _, section := range sections {
		matching := slices.DeleteFunc(slices.Clone(items), func(i model.Item) bool { return i.Fate != section.fate })
		if len(matching) > 0 {
			p.heading(section.title)
		}
		for _, group := range groupBy(matching, withoutName) {
			p.itemGroup(group)
		}
	}
}

func withoutName(item model.Item) model.Item {
	item.Name = ""
	return item
}

// itemGroup names everything, except pods that will simply run elsewhere.
func (p *page) itemGroup(group []model.Item) {
	first := group[0]
	limit := len(group)
	if first.Kind == ds.KindPod && first.Note == "" {
		limit = 3
	}
	var names []string
	for _, item := range group {
		names = append(names, item.Name)
	}
	label := count(len(group), noun(first.Kind))
	text := listNames(names, limit)
	if first.Namespace != "" {
		label += " in " + first.Namespace
	}
	switch {
	case first.Note != "" && len(group) > 1:
		text += " (each: " + first.Note + ")"
	case first.Note != "":
		text += " (" + first.Note + ")"
	}
	p.labelled(2, normal, label+": ", normal, text)
}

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
