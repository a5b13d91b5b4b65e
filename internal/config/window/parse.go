package window

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // edge images often have no zoneinfo
)

// Parse builds a window. No days means every day, and no zone means UTC. The
// days name the day on which the window starts, so an end before the start is on
// the next day, and an end equal to the start is a whole day later.
func Parse(days []string, start, end, zone string) (Window, error) {
	var w Window
	for _, name := range days {
		d, err := parseDay(name)
		if err != nil {
			return Window{}, &Error{"days", err}
		}
		w.days |= 1 << d
	}
	var err error
	w.start, err = parseClock(start)
	if err != nil {
		return Window{}, &Error{"start", err}
	}
	w.end, err = parseClock(end)
	if err != nil {
		return Window{}, &Error{"end", err}
	}
	if w.end == day-time.Second {
		w.end = day // 23:59:59 means the end of the day, not a gap of one second
	}
	w.zone, err = parseZone(zone)
	if err != nil {
		return Window{}, &Error{"timeZone", err}
	}
	return w, nil
}

// Error says which part of a window is wrong.
type Error struct {
	Field string // days, start, end or timeZone
	Err   error
}

func (e *Error) Error() string { return e.Field + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func parseDay(name string) (time.Weekday, error) {
	if s := strings.ToLower(strings.TrimSpace(name)); len(s) >= 2 {
		for d := time.Sunday; d <= time.Saturday; d++ {
			if strings.HasPrefix(strings.ToLower(d.String()), s) {
				return d, nil
			}
		}
	}
	return 0, fmt.Errorf("%.40q is not a day of the week, such as sat or Saturday", name)
}

var clockSyntax = regexp.MustCompile(`^(\d{1,2})(?::(\d\d)(?::(\d\d))?)? ?(am|pm)?$`)

// parseClock returns a time of day as the clock's distance from midnight.
func parseClock(text string) (time.Duration, error) {
	bad := fmt.Errorf("%.40q is not a time of day, such as 22:00 or 10pm", text)
	m := clockSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil || m[2] == "" && m[4] == "" { // a bare 9 could be either of two hours
		return 0, bad
	}
	number := func(digits string) time.Duration {
		n, _ := strconv.Atoi(digits) // an absent part is zero
		return time.Duration(n)
	}
	hour, minute, second := number(m[1]), number(m[2]), number(m[3])
	if m[4] != "" {
		if hour < 1 || hour > 12 {
			return 0, bad
		}
		hour %= 12
		if m[4] == "pm" {
			hour += 12
		}
	}
	clock := hour*time.Hour + minute*time.Minute + second*time.Second
	if minute > 59 || second > 59 || clock > day {
		return 0, bad
	}
	return clock, nil
}

func parseZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%.60q is not a time zone, such as UTC or Europe/Berlin", name)
	}
	return zone, nil
}
