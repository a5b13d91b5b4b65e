package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/zedkube/zedkube/internal/cli/sitestatus"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	"github.com/zedkube/zedkube/internal/report/attention"
	"github.com/zedkube/zedkube/internal/report/plain"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Line sums up one site of several: a verdict in a word, and then the reasons, the gravest first.
type Line struct {
	verdict string
	style   style
	reasons []string
}

// Format returns exactly one line, aligned with those of the other contexts.
func (l Line) Format(s Screen, context string, contexts []string) string {
	width := 0
	for _, name := range contexts {
		width = max(width, runewidth.StringWidth(plain.Line(name)))
	}
	p := page{Screen: s}
	p.row(l.style, fmt.Sprintf("%s  %-9s  %s", runewidth.FillRight(plain.Line(context), width), l.verdict, strings.Join(l.reasons, "; ")))
	return p.String()
}

// ErrorLine is for a site that could not be read.
func ErrorLine(message string) Line { return Line{"Error", bad, []string{message}} }

// SiteLine sums up a site's status.
func SiteLine(site sitestatus.Site) Line {
	var activity, versions []string
	trouble := haltReasons(site.Halts)
	if len(site.Pauses) > 0 {
		activity = append(activity, pauseReason(site.Pauses[0]))
	}
	for _, n := range site.Nodes {
		if text := troubleOf(n, site); text != "" {
			trouble = append(trouble, text)
		} else if text := activityOf(n); text != "" {
			activity = append(activity, text)
		}
		if version := cmp.Or(n.Agent.Version, "unknown"); !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	if len(site.Orders) > 0 {
		activity = append(activity, count(len(site.Orders), "unfinished NodeOperation"))
	}
	size := count(len(site.Nodes), "node") + ", version " + strings.Join(versions, " and ")
	reasons := slices.Concat(trouble, activity, []string{size})
	switch {
	case len(trouble) > 0:
		return Line{"Attention", bad, reasons}
	case len(activity) > 0:
		return Line{"Busy", notice, reasons}
	}
	return Line{"Idle", good, reasons}
}

// haltReasons gives each failure once, although it may have halted both a version and a NodeOperation.
func haltReasons(halts []sitestatus.Halt) (reasons []string) {
	for _, halt := range halts {
		alsoHaltsAVersion := slices.ContainsFunc(halts, func(other sitestatus.Halt) bool {
			return other.Version != "" && other.Node == halt.Node && other.Message == halt.Message
		})
		if halt.Version != "" || !alsoHaltsAVersion {
			reasons = append(reasons, haltSubject(halt)+" is halted", halt.Node+" has failed: "+clipCause(halt.Message))
		}
	}
	return reasons
}

// clipCause leaves room for the rest of the line. status --all has the whole text.
func clipCause(cause string) string { return runewidth.Truncate(cause, 100, "...") }

// pauseReason does not repeat the word with which zedkube pause begins its reason.
func pauseReason(pause sitestatus.Pause) string {
	if strings.HasPrefix(pause.Reason, "paused ") {
		return pause.Reason
	}
	return "paused: " + pause.Reason
}

// staysOff reports whether the node is off after a shutdown while a peer is at work. Only a person can switch it on.
func staysOff(n sitestatus.Node, site sitestatus.Site) bool {
	isOff := n.Operation == ds.Shutdown && n.Agent.Liveness == agentreport.Down && !n.Ready
	return isOff && n.Maintenance == nil && slices.ContainsFunc(site.Nodes, func(peer sitestatus.Node) bool {
		return peer.Ready && peer.Operation != ds.Shutdown
	})
}

// troubleOf says why the node needs a person, or is empty. It leaves out what haltReasons says.
func troubleOf(n sitestatus.Node, site sitestatus.Site) string {
	hasFailed := n.Failure != nil && n.Failure.Reason != ds.ReasonCancelled
	hasSetAHalt := hasFailed && slices.ContainsFunc(site.Halts, func(h sitestatus.Halt) bool {
		return h.Node == n.Name && h.Message != "" && strings.Contains(n.Failure.Message, h.Message)
	})
	isHalted := len(site.Halts) > 0 && len(n.Blockers) > 0 && n.Blockers[0].Reason == ds.ReasonHalted
	waitsForAPerson := len(n.Blockers) > 0 && n.Blockers[0].Needs == ds.NeedsPerson && !attention.IsDeliberate(n.Blockers[0].Reason)
	switch {
	case n.Agent.Liveness == agentreport.Dead:
		return "the agent on " + n.Name + " is dead"
	case !n.Ready && n.Agent.Liveness != agentreport.Down && n.Operation == "":
		return n.Name + " is not Ready"
	case staysOff(n, site):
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
func activityOf(n sitestatus.Node) string {
	switch {
	case n.Maintenance != nil:
		return fmt.Sprintf("%s is in %s", n.Name, n.Maintenance.Purpose)
	case n.Agent.Liveness == agentreport.Down:
		return n.Name + " is down"
	case n.Operation != "":
		return n.Name + " " + phaseOf(n)
	case n.Hold != "":
		return n.Name + " is on hold"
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
			blocked = append(blocked, f.Node+": "+agentreport.Sentence(f.Blockers[person]))
		case len(f.Blockers) > 0:
			waiting = append(waiting, f.Node+": "+agentreport.Sentence(f.Blockers[0]))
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
