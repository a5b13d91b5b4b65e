package main

import (
	"fmt"
	"io"
	"sync"
	"time"
)

type style int

const (
	plain style = iota
	dim
	strong
	waiting
	good
)

// colors returns the style's SGR code for a terminal, and its fill in a picture.
func (s style) colors() (sgr, fill string) {
	switch s {
	case dim:
		return "2", "#8b949e"
	case strong:
		return "1;36", "#79c0ff"
	case waiting:
		return "33", "#e3b341"
	case good:
		return "1;32", "#56d364"
	default:
		return "0", "#e6edf3"
	}
}

type line struct {
	style style
	text  string
}

// screen prints lines, and keeps them for the picture.
type screen struct {
	out   io.Writer
	color bool

	mu    sync.Mutex
	began time.Time
	lines []line
}

func (s *screen) startClock() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.began = time.Now()
}

// event prints a line of the timeline, once the clock runs.
func (s *screen) event(style style, source, text string) {
	s.mu.Lock()
	began := s.began
	s.mu.Unlock()
	if !began.IsZero() {
		s.say(style, fmt.Sprintf("%5.1fs %-7s  %s", time.Since(began).Seconds(), source, text))
	}
}

func (s *screen) say(style style, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, line{style, text})
	if s.color {
		sgr, _ := style.colors()
		text = "\x1b[" + sgr + "m" + text + "\x1b[0m"
	}
	_, _ = fmt.Fprintln(s.out, text)
}
