package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/zedkube/zedkube/internal/report/plain"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// frame is the live view of a status, with the most detail that fits the screen.
func frame(s Screen, status ds.DrainStatus, timeLeft *DrainLeft) string {
	head := headline(status, s.Now)
	if left := remaining(status.Progress); left != "" {
		head += ": " + left + " left"
	}
	full := page{Screen: s}
	full.paragraph(0, phaseStyle(status.Phase), head)
	if timeLeft != nil {
		full.paragraph(2, faint, timeLeft.String())
	}
	if f := status.Failure; f != nil {
		full.labelled(2, bad, "failed: ", normal, f.Message)
	}
	brief := page{Screen: s} // one row for each group
	brief.row(phaseStyle(status.Phase), head)

	blockers := groupSimilar(status.Blockers)
	groups := slices.Concat(blockers, groupSimilar(status.Warnings))
	for i, group := range groups {
		b := group[0]
		t := needsStyle(b.Needs)
		name := subject(group, 2)
		if isWarning := i >= len(blockers); isWarning {
			t = faint
			name = "warning: " + name
		}
		if b.Percent != nil {
			full.row(t, progressBar(name, b, s.Width))
			full.paragraph(4, faint, b.Message)
			brief.row(t, progressBar(name, b, s.Width))
			continue
		}
		full.labelled(2, t, name+": ", normal, b.Message)
		if b.Remedy != "" && b.Needs != ds.NeedsWork {
			full.paragraph(4, faint, "fix: "+b.Remedy)
		}
		brief.row(t, "  "+name+": "+b.Message)
	}

	room := max(s.Height-1, 2)
	if len(full.lines) <= room {
		return full.String()
	}
	if len(brief.lines) > room {
		hidden := 0
		for _, group := range groups[room-2:] {
			hidden += len(group)
		}
		brief.lines = brief.lines[:room-1]
		brief.row(faint, fmt.Sprintf("  and %d more; see zedkube status", hidden))
	}
	return brief.String()
}

func needsStyle(needs ds.Needs) style {
	switch needs {
	case ds.NeedsPerson:
		return bad
	case ds.NeedsWork:
		return normal
	}
	return notice
}

// progressBar is one row. On a narrow screen it shortens the name, then drops the bar, and keeps the figures.
func progressBar(name string, b ds.Blocker, width int) string {
	const (
		maxFigures = len(" 100%  10m00s left")
		maxName    = 32
		maxBar     = 24
		minBar     = 6
	)
	percent := min(max(*b.Percent, 0), 100)
	figures := fmt.Sprintf(" %3d%%", percent)
	if b.SecondsLeft > 0 {
		figures += "  " + formatDuration(time.Duration(b.SecondsLeft)*time.Second) + " left"
	}
	room := width - maxFigures - 2
	nameWidth := min(maxName, room*2/3)
	bar := ""
	if size := min(room-nameWidth-len(" []"), maxBar); size >= minBar {
		done := size * percent / 100
		bar = " [" + strings.Repeat("#", done) + strings.Repeat("-", size-done) + "]"
	} else {
		nameWidth = max(room, 8)
	}
	return "  " + runewidth.FillRight(truncate(plain.Line(name), nameWidth), nameWidth) + bar + figures
}
