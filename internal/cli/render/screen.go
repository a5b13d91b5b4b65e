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

// Screen is where text goes, and when. The zero value is a pipe.
type Screen struct {
	Width, Height int  // 0: no limit
	Live          bool // lines can be drawn again
	Color         bool
	Now           time.Time
}

// Detect looks at w and at the environment.
func Detect(w io.Writer) Screen {
	s := Screen{Now: time.Now()}
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return s
	}
	width, height, _ := term.GetSize(int(file.Fd())) // a serial console may not know
	s.Width, s.Height = cmp.Or(max(width, 0), 80), cmp.Or(max(height, 0), 24)
	s.Live = os.Getenv("TERM") != "dumb"
	s.Color = s.Live && os.Getenv("NO_COLOR") == ""
	return s
}

// tone is an SGR parameter.
type tone string

const (
	normal tone = ""
	bold   tone = "1"
	faint  tone = "2"
	bad    tone = "1;31"
	good   tone = "1;32"
	notice tone = "33"
)

func (s Screen) paint(t tone, text string) string {
	if !s.Color || t == normal || text == "" {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[0m"
}
