package main

import (
	"fmt"
	"html"
	"strings"
	"unicode/utf8"
)

// The picture's measures, in pixels.
const (
	fontSize   = 13
	cellWidth  = 8
	lineHeight = 17
	margin     = 16
)

// draw returns the lines as an SVG picture of a terminal.
func draw(lines []line) string {
	lines = append([]line{{plain, "$ make demo"}}, lines...)
	columns := 0
	for _, l := range lines {
		columns = max(columns, utf8.RuneCountInString(l.text))
	}
	width := columns*cellWidth + 2*margin
	height := len(lines)*lineHeight + 2*margin

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img"
 font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="%d">
<title>The output of make demo</title>
<rect width="100%%" height="100%%" rx="8" fill="#0d1117"/>
`, width, height, fontSize)
	for i, l := range lines {
		_, fill := l.style.colors()
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\" fill=%q xml:space=\"preserve\">%s</text>\n",
			margin, margin+fontSize+i*lineHeight, fill, html.EscapeString(l.text))
	}
	return svg.String() + "</svg>\n"
}
