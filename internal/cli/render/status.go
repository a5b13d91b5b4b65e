package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Status says what the agent is doing, for whom, and what it waits for.
func Status(s Screen, status ds.DrainStatus) string {
	p := page{Screen: s}
	p.paragraph(0, phaseStyle(status.Phase), headline(status, s.Now))
	for _, r := range status.Requests {
		p.field("request: ", describeRequest(r)+", at "+formatTime(r.RequestedAt))
	}
	p.field("os:      ", describeOS(status.OS))
	if status.OS != nil && status.Failure == nil { // a failure has the cause in its message
		p.field("cause:   ", status.OS.Cause)
	}
	p.field("holds:   ", held(status))
	p.field("left:    ", remaining(status.Progress))
	p.field("spent:   ", timings(status.Timings))
	if f := status.Failure; f != nil {
		p.labelled(2, bad, "failed:  ", normal, fmt.Sprintf("%s (%s, %s)", f.Message, f.Reason, formatTime(f.At)))
	}
	if slices.ContainsFunc(status.Retries, func(r ds.Retry) bool { return r.Refusal == "" && !r.Stalled }) {
		p.field("fix:     ", "correct the cause of the failure, and then run zedkube retry")
	}
	p.blockers(status.Blockers, status.Warnings)
	return p.String()
}

// headline leaves the time out if now is zero.
func headline(status ds.DrainStatus, now time.Time) string {
	line := cmp.Or(status.Node, "this node") + ": " + string(status.Phase)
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
			parts = append(parts, string(t.Phase)+" "+took)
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
		if b.Remedy != "" {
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
