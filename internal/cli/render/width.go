package render

import (
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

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
