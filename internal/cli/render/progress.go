package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/zedkube/zedkube/internal/report/plain"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Progress shows a changing status: in place on a terminal, and elsewhere as a
// line for each change.
type Progress struct {
	out    io.Writer
	drawn  int             // lines that the next frame replaces
	last   string          // the text of the last frame
	logged map[logKey]bool // what the last status said, where lines cannot be drawn again
}

// NewProgress writes to out.
func NewProgress(out io.Writer) *Progress { return &Progress{out: out} }

// Show prints the status. It may be called again with the same one, to update the elapsed time.
// left is nil unless a drain is under way or to come.
func (p *Progress) Show(s Screen, status ds.DrainStatus, left *DrainLeft) error {
	if s.Live {
		return p.Replace(s, frame(s, status, left))
	}
	_, err := io.WriteString(p.out, p.changes(s, status, left))
	return err
}

// Replace draws text over the last one, or where that cannot be done, below it if it differs.
func (p *Progress) Replace(s Screen, text string) error {
	if text == p.last {
		return nil
	}
	p.last = text
	if s.Live {
		// The cursor cannot go back to a line that has scrolled off the screen.
		lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
		if room := max(s.Height-1, 1); len(lines) > room {
			lines = append(lines[:room-1], truncate("...", s.Width))
		}
		// Erasing it all first would, from the top row, copy each frame into tmux's scrollback.
		const up, eraseLine, eraseBelow = "\x1b[A", "\r\x1b[K", "\x1b[J"
		text = strings.Repeat(up, p.drawn) + eraseLine + strings.Join(lines, "\n"+eraseLine) + "\n" + eraseBelow
		p.drawn = len(lines)
	}
	_, err := io.WriteString(p.out, text)
	return err
}

// Keep leaves what is on the screen, so that other text can follow it.
func (p *Progress) Keep() {
	p.drawn = 0
	p.last = ""
}

// logKey identifies a line of the log, so that it is printed once while it holds.
type logKey struct {
	kind            ds.Kind
	namespace, name string
	reason          ds.Reason
	text            string
}

// blockerKey counts progress in tenths, since the message of a rebuild changes all the time.
func blockerKey(b ds.Blocker) logKey {
	key := logKey{kind: b.Kind, namespace: b.Namespace, name: b.Name, reason: b.Reason, text: b.Message}
	if b.Percent != nil {
		key.text = fmt.Sprint(*b.Percent / 10)
	}
	return key
}

// changes returns a line for all that the previous status did not say.
func (p *Progress) changes(s Screen, status ds.DrainStatus, left *DrainLeft) string {
	previous := p.logged
	p.logged = map[logKey]bool{}
	var out page
	clock := s.Now.Format(time.TimeOnly)
	logOnce := func(key logKey, line string) {
		p.logged[key] = true
		if !previous[key] {
			out.row(normal, clock+line)
		}
	}
	logBlockers := func(label string, blockers []ds.Blocker) {
		var added []ds.Blocker
		for _, b := range blockers {
			p.logged[blockerKey(b)] = true
			if !previous[blockerKey(b)] {
				added = append(added, b)
			}
		}
		for _, group := range groupSimilar(added) {
			b := group[0]
			line := fmt.Sprintf("%s   %s%s: %s", clock, label, subject(group, fewNames), b.Message)
			if b.Remedy != "" && b.Needs != ds.NeedsWork && b.Percent == nil {
				line += " (fix: " + b.Remedy + ")"
			}
			out.row(normal, line)
		}
	}

	head := headline(status, time.Time{})
	logOnce(logKey{text: head}, " "+head)
	if left != nil { // it changes every second, so only the first is logged
		logOnce(logKey{text: "estimate"}, "   "+left.String())
	}
	if f := status.Failure; f != nil {
		logOnce(logKey{reason: f.Reason, text: f.Message}, "   failed: "+f.Message)
	}
	logBlockers("", status.Blockers)
	logBlockers("warning: ", status.Warnings)
	return out.String()
}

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
