package render

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/zedkube/zedkube/internal/report/plain"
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
	label = plain.Line(label)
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
	for _, line := range wrap(plain.Line(text), room) {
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
	p.lines = append(p.lines, p.paint(t, truncate(plain.Line(text), p.Width)))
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
			widths[i] = max(widths[i], runewidth.StringWidth(plain.Line(cell))+2)
		}
	}
	for n, row := range rows {
		t := normal
		if n == 0 {
			t = faint
		}
		label := ""
		for i, cell := range row[:last] {
			label += runewidth.FillRight(plain.Line(cell), widths[i])
		}
		if p.Width == 0 || runewidth.StringWidth(label+plain.Line(row[last])) <= p.Width {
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
