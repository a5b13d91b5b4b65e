package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/zedkube/zedkube/internal/cli/doctor"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Status says what the agent is doing, for whom, and what it waits for.
func Status(s Screen, status ds.DrainStatus) string {
	p := page{Screen: s}
	p.paragraph(0, phaseStyle(status.Phase), headline(status, s.Now))
	p.requests(status.Requests)
	p.field("os:      ", describeOS(status.OS))
	if status.OS != nil && status.Failure == nil { // a failure has the cause in its message
		p.field("cause:   ", status.OS.Cause)
	}
	p.field("has:     ", held(status))
	p.field("left:    ", remaining(status.Progress))
	p.field("spent:   ", timings(status.Timings))
	p.failure(status.Failure)
	if slices.ContainsFunc(status.Retries, func(r ds.Retry) bool { return r.Refusal == "" && !r.Stalled }) {
		p.field("fix:     ", "correct the cause of the failure, and then run zedkube retry")
	}
	p.blockers(status.Blockers, status.Warnings)
	return p.String()
}

func (p *page) requests(requests []ds.Request) {
	for _, r := range requests {
		p.field("request: ", describeRequest(r)+", at "+formatTime(r.RequestedAt))
	}
}

func (p *page) failure(f *ds.Failure) {
	if f != nil {
		p.labelled(2, bad, "failed:  ", normal, fmt.Sprintf("%s (%s, %s)", f.Message, f.Reason, formatTime(f.At)))
	}
}

// headline leaves the time out if now is zero.
func headline(status ds.DrainStatus, now time.Time) string {
	line := cmp.Or(status.Node, "this node") + ": " + model.PhaseName(status.Phase)
	if status.Operation == "" {
		return line
	}
	if now.IsZero() || status.StartedAt.IsZero() {
		return fmt.Sprintf("%s (%s)", line, status.Operation)
	}
	return fmt.Sprintf("%s (%s, %s so far)", line, status.Operation, formatDuration(now.Sub(status.StartedAt)))
}

func phaseStyle(phase ds.Phase) style {
	switch phase {
	case ds.Idle, ds.Complete:
		return good
	case ds.Blocked, ds.Failed:
		return bad
	}
	return bold
}

func describeRequest(r ds.Request) string {
	text := fmt.Sprintf("%s from %s", cmp.Or(r.Purpose, string(r.Operation)), r.Source)
	text += asUser(r.User)
	if r.Detail != "" {
		text += " (" + r.Detail + ")"
	}
	if len(r.Overrides) > 0 {
		text += " with --" + strings.Join(r.Overrides, " --")
	}
	if !r.Deadline.IsZero() {
		text += ", with the deadline " + formatTime(r.Deadline)
	}
	return text
}

func describeOS(os *ds.OS) string {
	if os == nil {
		return ""
	}
	text := cmp.Or(os.Running, "unknown")
	switch {
	case os.State == "" || os.State == ds.UpdateConfirmed:
		return text
	case os.State == ds.UpdateDownloading && os.ImageBytes > 0:
		return fmt.Sprintf("%s; the update to %s: %s, %d%%", text, os.Wanted, os.State, os.DownloadedBytes*100/os.ImageBytes)
	case os.Wanted == os.Running || os.Wanted == "":
		return fmt.Sprintf("%s (%s)", text, os.State)
	}
	return fmt.Sprintf("%s; the update to %s: %s", text, os.Wanted, os.State)
}

func held(status ds.DrainStatus) string {
	var parts []string
	if status.HasTurn {
		parts = append(parts, "the turn")
	}
	if status.Cordoned {
		parts = append(parts, "the cordon")
	}
	return strings.Join(parts, " and ")
}

func remaining(progress ds.Progress) string {
	var parts []string
	for _, part := range []struct {
		n    int
		noun string
	}{{progress.VMs, "VM"}, {progress.Pods, "pod"}, {progress.Rebuilds, "rebuild"}} {
		if part.n > 0 {
			parts = append(parts, count(part.n, part.noun))
		}
	}
	return strings.Join(parts, ", ")
}

func timings(all []ds.Timing) string {
	var parts []string
	for _, t := range all {
		took := formatDuration(time.Duration(t.Seconds * float64(time.Second)))
		if t.Seconds < 10 {
			took = fmt.Sprintf("%.1fs", t.Seconds)
		}
		if t.Seconds >= 0.05 {
			parts = append(parts, model.PhaseName(t.Phase)+" "+took)
		}
	}
	return strings.Join(parts, ", ")
}

// blockers lists each blocker under what it needs, and then the warnings.
func (p *page) blockers(blockers, warnings []ds.Blocker) {
	for _, group := range groupBy(blockers, func(b ds.Blocker) ds.Needs { return b.Needs }) {
		switch group[0].Needs {
		case ds.NeedsPerson:
			p.section("Blocked by", bad, group, len(group))
		case ds.NeedsWork:
			p.section("Under way", normal, group, fewNames)
		default:
			p.section("Waiting for", notice, group, len(group))
		}
	}
	if len(warnings) > 0 {
		p.section("Warnings", notice, warnings, len(warnings))
	}
}

// fewNames is how many objects are named where only their number matters.
const fewNames = 5

func (p *page) section(title string, t style, blockers []ds.Blocker, names int) {
	p.heading(title)
	for _, group := range groupSimilar(blockers) {
		b := group[0]
		about := string(b.Reason)
		if waited := p.Now.Sub(b.Since); !b.Since.IsZero() && waited >= time.Second {
			about += ", for " + formatDuration(waited)
		}
		p.paragraph(2, t, fmt.Sprintf("%s (%s)", subject(group, names), about))
		p.paragraph(4, normal, b.Message)
		if b.Remedy != "" && b.Needs != ds.NeedsWork {
			p.labelled(4, faint, "fix: ", normal, b.Remedy)
		}
	}
}

// groupSimilar groups blockers that differ only in their object, such as a hundred terminating pods.
func groupSimilar(blockers []ds.Blocker) [][]ds.Blocker {
	return groupBy(blockers, func(b ds.Blocker) ds.Blocker {
		key := ds.Blocker{Kind: b.Kind, Reason: b.Reason, Message: b.Message, Remedy: b.Remedy}
		if b.Percent != nil { // each has a bar of its own
			key.Namespace = b.Namespace
			key.Name = b.Name
		}
		return key
	})
}

// subject names the objects of a group, at most about limit of them.
func subject(group []ds.Blocker, limit int) string {
	var names []string
	for _, b := range group {
		names = append(names, model.Ref{Namespace: b.Namespace, Name: b.Name}.String())
	}
	if len(group) == 1 {
		return noun(group[0].Kind) + " " + names[0]
	}
	return count(len(group), noun(group[0].Kind)) + " " + listNames(names, limit)
}

func noun(kind ds.Kind) string {
	if kind == ds.KindVM {
		return "VM"
	}
	return string(kind)
}

// History gives a paragraph for each operation, in the order given.
func History(s Screen, operations []model.Summary) string {
	p := page{Screen: s}
	p.history(operations)
	return p.String()
}

// NodeHistory is the operations of one node, as the cluster has them.
type NodeHistory struct {
	Node string `json:"node"`
	// Known is false if the node has neither a report nor a copy of its history, so that no operations does not mean none.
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
		p.audit(op.Audit)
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

// outcomeOf tells a halt from a cancellation. The stored outcome is Withdrawn for both.
func outcomeOf(past model.Summary) string {
	if past.Reason == ds.ReasonHalted {
		return string(past.Reason)
	}
	return string(past.Outcome)
}

// Doctor gives a line for each check, and the fix for each that did not pass.
func Doctor(s Screen, report doctor.Report) string {
	p := page{Screen: s}
	total := map[doctor.Result]int{}
	for _, c := range report.Checks {
		total[c.Result]++
		t := map[doctor.Result]style{doctor.Pass: good, doctor.Warn: notice, doctor.Fail: bad}[c.Result]
		p.labelled(0, t, runewidth.FillRight(string(c.Result), 6), normal, c.Name+": "+c.Message)
		if c.Fix != "" {
			p.labelled(6, faint, "fix: ", normal, c.Fix)
		}
	}
	p.heading(fmt.Sprintf("%d passed, %s, %d failed", total[doctor.Pass], count(total[doctor.Warn], "warning"), total[doctor.Fail]))
	return p.String()
}
