package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/report/plain"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Progress shows a changing status: in place on a terminal, and elsewhere as a
// line for each change.
type Progress struct {
	out   io.Writer
	drawn int // lines that the next frame replaces
	last  string
	told  map[news]bool
}

// NewProgress writes to out.
func NewProgress(out io.Writer) *Progress { return &Progress{out: out} }

// Show may be called again with the same status, to move the clock on.
func (p *Progress) Show(s Screen, status ds.DrainStatus) error {
	if s.Live {
		return p.Replace(s, frame(s, status))
	}
	_, err := io.WriteString(p.out, p.changes(s, status))
	return err
}

// Replace draws text over the last one, or where that cannot be done, below it if it differs.
func (p *Progress) Replace(s Screen, text string) error {
	if text == p.last {
		return nil
	}
	p.last = text
	if s.Live {
		// The cursor cannot go back to a line that has scrolled away.
		lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
		if room := max(s.Height-1, 1); len(lines) > room {
			lines = append(lines[:room-1], clip("...", s.Width))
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
func (p *Progress) Keep() { p.drawn, p.last = 0, "" }

// frame gives the most detail that fits the screen.
func frame(s Screen, status ds.DrainStatus) string {
	head := headline(status, s.Now)
	if left := remaining(status.Progress); left != "" {
		head += ": " + left + " left"
	}
	full, brief := page{Screen: s}, page{Screen: s}
	full.add(0, phaseTone(status.Phase), head)
	brief.row(phaseTone(status.Phase), head)
	if f := status.Failure; f != nil {
		full.hang(2, bad, "failed: ", normal, f.Message)
	}
	blockers := alike(status.Blockers)
	groups := slices.Concat(blockers, alike(status.Warnings))
	for i, group := range groups {
		b, t, name := group[0], needsTone(group[0].Needs), subject(group, 2)
		if i >= len(blockers) {
			t, name = faint, "warning: "+name
		}
		if b.Percent != nil {
			full.row(t, barRow(name, b, s.Width))
			full.add(4, faint, b.Message)
			brief.row(t, barRow(name, b, s.Width))
			continue
		}
		full.hang(2, t, name+": ", normal, b.Message)
		if b.Remedy != "" && b.Needs != ds.NeedsWork {
			full.add(4, faint, "fix: "+b.Remedy)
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

func needsTone(needs ds.Needs) tone {
	switch needs {
	case ds.NeedsPerson:
		return bad
	case ds.NeedsWork:
		return normal
	}
	return notice
}

// barRow gives up the bar before the figures, and the name's end before either.
func barRow(name string, b ds.Blocker, width int) string {
	const longestFigures, widestName, widestBar, narrowestBar = len(" 100%  10m00s left"), 32, 24, 6
	percent := min(max(*b.Percent, 0), 100)
	figures := fmt.Sprintf(" %3d%%", percent)
	if b.SecondsLeft > 0 {
		figures += "  " + span(time.Duration(b.SecondsLeft)*time.Second) + " left"
	}
	room := width - longestFigures - 2
	nameRoom, bar := min(widestName, room*2/3), ""
	if size := min(room-nameRoom-len(" []"), widestBar); size >= narrowestBar {
		done := size * percent / 100
		bar = " [" + strings.Repeat("#", done) + strings.Repeat("-", size-done) + "]"
	} else {
		nameRoom = max(room, 8)
	}
	return "  " + pad(clip(plain.Line(name), nameRoom), nameRoom) + bar + figures
}

// news is something that a log should say once.
type news struct {
	kind            ds.Kind
	namespace, name string
	reason          ds.Reason
	text            string
}

// newsOf counts progress in tenths, since the message of a rebuild changes all the time.
func newsOf(b ds.Blocker) news {
	n := news{b.Kind, b.Namespace, b.Name, b.Reason, b.Message}
	if b.Percent != nil {
		n.text = fmt.Sprint(*b.Percent / 10)
	}
	return n
}

// changes returns a line for all that the previous status did not say.
func (p *Progress) changes(s Screen, status ds.DrainStatus) string {
	out, told, clock := page{}, map[news]bool{}, s.Now.Format(time.TimeOnly)
	stale := func(n news) bool {
		told[n] = true
		return p.told[n]
	}
	if head := headline(status, time.Time{}); !stale(news{text: head}) {
		out.row(normal, clock+" "+head)
	}
	if f := status.Failure; f != nil && !stale(news{reason: f.Reason, text: f.Message}) {
		out.row(normal, clock+"   failed: "+f.Message)
	}
	list := func(label string, blockers []ds.Blocker) {
		for _, group := range alike(slices.DeleteFunc(slices.Clone(blockers), func(b ds.Blocker) bool { return stale(newsOf(b)) })) {
			b := group[0]
			line := fmt.Sprintf("%s   %s%s: %s", clock, label, subject(group, fewNames), b.Message)
			if b.Remedy != "" && b.Needs != ds.NeedsWork && b.Percent == nil {
				line += " (fix: " + b.Remedy + ")"
			}
			out.row(normal, line)
		}
	}
	list("", status.Blockers)
	list("warning: ", status.Warnings)
	p.told = told
	return out.String()
}
