// Package render turns statuses, previews and reports into text for people.
// Every line passes through a page, which makes text from the cluster harmless.
package render

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/zedkube/zedkube/internal/phrase"
)

// page collects lines that are safe to print and fit the screen.
type page struct {
	Screen
	lines []string
}

// Text returns one paragraph, wrapped to the screen.
func Text(s Screen, text string) string {
	p := page{Screen: s}
	p.paragraph(0, normal, text)
	return p.String()
}

func (p *page) String() string {
	if len(p.lines) == 0 {
		return ""
	}
	return strings.Join(p.lines, "\n") + "\n"
}

// paragraph adds text, wrapped to the screen.
func (p *page) paragraph(indent int, t style, text string) { p.labelled(indent, normal, "", t, text) }

// labelled wraps a paragraph to the right of its label, or below it if there is little room.
func (p *page) labelled(indent int, labelStyle style, label string, t style, text string) {
	label = phrase.Line(label)
	if p.Width > 0 {
		indent = min(indent, p.Width/4)
		if label != "" && indent+runewidth.StringWidth(label) > p.Width/2 {
			p.paragraph(indent, labelStyle, strings.TrimSpace(label))
			p.paragraph(indent+2, t, text)
			return
		}
	}
	margin := strings.Repeat(" ", indent)
	room := 0 // no limit
	if p.Width > 0 {
		room = p.Width - indent - runewidth.StringWidth(label)
	}
	lead := p.paint(labelStyle, label)
	for _, line := range wrap(phrase.Line(text), room) {
		p.lines = append(p.lines, strings.TrimRight(margin+lead+p.paint(t, line), " "))
		lead = strings.Repeat(" ", runewidth.StringWidth(label))
	}
}

// field adds an indented line with its label, unless the text is empty.
func (p *page) field(label, text string) {
	if text != "" {
		p.labelled(2, faint, label, normal, text)
	}
}

// row adds exactly one line, cut short if need be.
func (p *page) row(t style, text string) {
	p.lines = append(p.lines, p.paint(t, truncate(phrase.Line(text), p.Width)))
}

// blankLine adds none at the top of the page.
func (p *page) blankLine() {
	if len(p.lines) > 0 {
		p.lines = append(p.lines, "")
	}
}

func (p *page) heading(text string) {
	p.blankLine()
	p.paragraph(0, bold, text)
}

// table aligns the columns under the first row. The last column wraps.
func (p *page) table(rows [][]string) {
	last := len(rows[0]) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i, cell := range row[:last] {
			widths[i] = max(widths[i], runewidth.StringWidth(phrase.Line(cell))+2)
		}
	}
	for n, row := range rows {
		t := normal
		if n == 0 {
			t = faint
		}
		label := ""
		for i, cell := range row[:last] {
			label += runewidth.FillRight(phrase.Line(cell), widths[i])
		}
		if p.Width == 0 || runewidth.StringWidth(label+phrase.Line(row[last])) <= p.Width {
			p.row(t, strings.TrimRight(label+row[last], " "))
		} else {
			p.labelled(0, t, label, t, row[last])
		}
	}
}

// groupBy keeps the order in which the keys first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	var keys []K
	for _, item := range items {
		i := slices.Index(keys, key(item))
		if i < 0 {
			i = len(keys)
			keys = append(keys, key(item))
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// Screen describes the output, and the time that durations count up to. The zero value is a pipe.
type Screen struct {
	Width, Height int  // 0: no limit
	Live          bool // lines can be drawn again
	Color         bool
	Now           time.Time
}

// Detect asks w for its size if it is a terminal, and obeys TERM=dumb and NO_COLOR.
func Detect(w io.Writer) Screen {
	s := Screen{Now: time.Now()}
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return s
	}
	width, height, _ := term.GetSize(int(file.Fd())) // a serial console may not know
	s.Width = cmp.Or(max(width, 0), 80)
	s.Height = cmp.Or(max(height, 0), 24)
	s.Live = os.Getenv("TERM") != "dumb"
	s.Color = s.Live && os.Getenv("NO_COLOR") == ""
	return s
}

// style is the parameter of an ANSI SGR escape sequence.
type style string

const (
	normal style = ""
	bold   style = "1"
	faint  style = "2"
	bad    style = "1;31"
	good   style = "1;32"
	notice style = "33"
)

func (s Screen) paint(t style, text string) string {
	if !s.Color || t == normal || text == "" {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[0m"
}

// truncate shortens text to that many columns. A width of 0 is no limit.
func truncate(text string, width int) string {
	const ellipsis = "..."
	if width == 0 {
		return text
	}
	return runewidth.Truncate(text, width, ellipsis[:min(width, len(ellipsis))])
}

// wrap breaks text at spaces, and inside a word only if that is longer than a line.
// It never breaks at a hyphen, so names and flags can be copied whole. A width of 0 is no limit.
func wrap(text string, width int) (lines []string) {
	for width > 0 && runewidth.StringWidth(text) > width {
		end := len(runewidth.Truncate(text, width, ""))
		if space := strings.LastIndexByte(text[:end+1], ' '); space > 0 {
			end = space
		}
		if end == 0 { // the first character is wider than the line
			_, end = utf8.DecodeRuneInString(text)
		}
		lines = append(lines, strings.TrimRight(text[:end], " "))
		text = strings.TrimLeft(text[end:], " ")
		if text == "" {
			return lines
		}
	}
	return append(lines, text)
}

// count gives a number with its noun, such as "2 pods".
func count(n int, noun string) string { return phrase.Count(n, noun, noun+"s") }

// listNames lists the first few names, and counts the rest.
func listNames(names []string, limit int) string {
	if len(names) <= limit+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}

// formatDuration gives a duration in its two largest units.
func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	d = max(d, 0)
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
}

func formatTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// SafeJSON escapes the characters that JSON allows in a string but that could
// steer a terminal. The value stays the same.
func SafeJSON(data []byte) string {
	var out strings.Builder
	for _, r := range string(data) {
		if r > '~' && phrase.Line(string(r)) != string(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
