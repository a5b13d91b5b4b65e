package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Progress shows something that changes: in place on a terminal, and elsewhere as a line
// for each change. Its methods return what to print next. The zero value has printed nothing.
type Progress struct {
	drawn  int             // lines that the next frame replaces
	last   string          // the text of the last frame
	logged map[logKey]bool // what the last status said, where lines cannot be drawn again
}

// Status may be called again with the same one, to update the elapsed time. left is nil unless a drain is under way or to come.
func (p *Progress) Status(s Screen, status ds.DrainStatus, left *DrainLeft) string {
	if s.Live {
		return p.Replace(s, frame(s, status, left))
	}
	return p.changes(s, status, left)
}

// Replace draws text over the last one, or where that cannot be done, below it if it differs.
func (p *Progress) Replace(s Screen, text string) string {
	if text == p.last {
		return ""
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
	return text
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

// log has the lines of one state that the state before it did not have.
type log struct {
	page
	before, now map[logKey]bool
}

func (p *Progress) newLog(s Screen) *log {
	l := &log{page: page{Screen: Screen{Now: s.Now}}, before: p.logged, now: map[logKey]bool{}}
	p.logged = l.now
	return l
}

func (l *log) isNew(key logKey) bool {
	l.now[key] = true
	return !l.before[key]
}

func (l *log) add(line string) { l.row(normal, l.Now.Format(time.TimeOnly)+" "+line) }

func (l *log) once(key logKey, line string) {
	if l.isNew(key) {
		l.add(line)
	}
}

func (l *log) blockers(label string, blockers []ds.Blocker) {
	added := slices.DeleteFunc(slices.Clone(blockers), func(b ds.Blocker) bool { return !l.isNew(blockerKey(b)) })
	for _, group := range groupSimilar(added) {
		b := group[0]
		line := fmt.Sprintf("  %s%s: %s", label, subject(group, fewNames), b.Message)
		if b.Remedy != "" && b.Needs != ds.NeedsWork && b.Percent == nil {
			line += " (fix: " + b.Remedy + ")"
		}
		l.add(line)
	}
}

func (p *Progress) changes(s Screen, status ds.DrainStatus, left *DrainLeft) string {
	l := p.newLog(s)
	head := headline(status, time.Time{})
	l.once(logKey{text: head}, head)
	if left != nil { // it changes every second, so only the first is logged
		l.once(logKey{text: "estimate"}, "  "+left.String())
	}
	if f := status.Failure; f != nil {
		l.once(logKey{reason: f.Reason, text: f.Message}, "  failed: "+f.Message)
	}
	l.blockers("", status.Blockers)
	l.blockers("warning: ", status.Warnings)
	return l.String()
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
	return "  " + runewidth.FillRight(truncate(phrase.Line(name), nameWidth), nameWidth) + bar + figures
}
