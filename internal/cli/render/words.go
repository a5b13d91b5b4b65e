package render

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/zedkube/zedkube/internal/report/plain"
)

// cells is how many columns of a terminal the text takes.
func cells(text string) (n int) {
	for _, r := range text {
		n += runeCells(r)
	}
	return n
}

func runeCells(r rune) int {
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// split cuts text after at most that many cells, but after at least one rune.
func split(text string, room int) (head, tail string) {
	for i, r := range text {
		if room -= runeCells(r); room < 0 && i > 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// clip shortens text to room, which is unlimited if 0.
func clip(text string, room int) string {
	const dots = "..."
	if room == 0 || cells(text) <= room {
		return text
	}
	if room <= len(dots)+1 {
		return strings.Repeat(".", room)
	}
	head, _ := split(text, room-len(dots))
	return head + dots
}

// wrap breaks text at spaces, and inside a word only if that is longer than a line.
func wrap(text string, room int) (lines []string) {
	for room > 0 {
		head, tail := split(text, room)
		if tail == "" {
			break
		}
		if i := strings.LastIndexByte(head, ' '); i > 0 && tail[0] != ' ' {
			head, tail = text[:i], text[i:]
		}
		lines, text = append(lines, strings.TrimRight(head, " ")), strings.TrimLeft(tail, " ")
		if text == "" {
			return lines
		}
	}
	return append(lines, text)
}

func pad(text string, to int) string { return text + strings.Repeat(" ", max(0, to-cells(text))) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some lists the first few names, and counts the rest.
func some(names []string, limit int) string {
	if len(names) <= limit+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}

// span gives a duration in its two largest units.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
}

func stamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// SafeJSON escapes the characters that JSON allows in a string but that could
// steer a terminal. The value stays the same.
func SafeJSON(data []byte) string {
	var out strings.Builder
	for _, r := range string(data) {
		if r > '~' && plain.Line(string(r)) != string(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
