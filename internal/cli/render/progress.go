package render

import (
	"fmt"
	"io"
	"strings"
	"time"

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
