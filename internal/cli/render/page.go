package render

import (
	"slices"
	"strings"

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
	p.add(0, normal, text)
	return p.String()
}

func (p *page) String() string {
	if len(p.lines) == 0 {
		return ""
	}
	return strings.Join(p.lines, "\n") + "\n"
}

// add wraps a paragraph.
func (p *page) add(indent int, t tone, text string) { p.hang(indent, normal, "", t, text) }

// hang wraps a paragraph to the right of its label, or below it if there is little room.
func (p *page) hang(indent int, labelTone tone, label string, t tone, text string) {
	label = plain.Line(label)
	if p.Width > 0 {
		indent = min(indent, p.Width/4)
		if label != "" && indent+cells(label) > p.Width/2 {
			p.add(indent, labelTone, strings.TrimSpace(label))
			p.add(indent+2, t, text)
			return
		}
	}
	margin, room := strings.Repeat(" ", indent), 0
	if p.Width > 0 {
		room = p.Width - indent - cells(label)
	}
	lead := p.paint(labelTone, label)
	for _, line := range wrap(plain.Line(text), room) {
		p.lines = append(p.lines, strings.TrimRight(margin+lead+p.paint(t, line), " "))
		lead = strings.Repeat(" ", cells(label))
	}
}

// row adds exactly one line, cut short if need be.
func (p *page) row(t tone, text string) {
	p.lines = append(p.lines, p.paint(t, clip(plain.Line(text), p.Width)))
}

func (p *page) gap() {
	if len(p.lines) > 0 {
		p.lines = append(p.lines, "")
	}
}

func (p *page) heading(text string) {
	p.gap()
	p.add(0, bold, text)
}

// table aligns the columns under the first row. The last column wraps.
func (p *page) table(rows [][]string) {
	last := len(rows[0]) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i, cell := range row[:last] {
			widths[i] = max(widths[i], cells(plain.Line(cell))+2)
		}
	}
	for n, row := range rows {
		t, label := normal, ""
		if n == 0 {
			t = faint
		}
		for i, cell := range row[:last] {
			label += pad(plain.Line(cell), widths[i])
		}
		if p.Width == 0 || cells(label+plain.Line(row[last])) <= p.Width {
			p.row(t, strings.TrimRight(label+row[last], " "))
		} else {
			p.hang(0, t, label, t, row[last])
		}
	}
}

// groupBy keeps the order in which the keys first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	var keys []K
	for _, item := range items {
		i := slices.Index(keys, key(item))
		if i < 0 {
			i, keys, groups = len(keys), append(keys, key(item)), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
