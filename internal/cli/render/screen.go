// Package render turns statuses, previews and reports into text for people.
// Every line passes through a page, which makes text from the cluster harmless.
package render

import (
	"cmp"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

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
