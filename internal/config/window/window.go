// Package window describes weekly maintenance windows in local time.
package window

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Window is a stretch of wall-clock time on some days of the week. It includes
// its start and excludes its end. The zero Window is always open.
type Window struct {
	days       uint8 // one bit for each time.Weekday; none means all
	start, end time.Duration
	zone       *time.Location
}

// String reads like "Sat,Sun 22:00-04:00 Europe/Berlin".
func (w Window) String() string {
	var names []string
	for i := range time.Weekday(7) {
		if d := (time.Monday + i) % 7; w.startsOn(d) {
			names = append(names, d.String()[:3])
		}
	}
	if len(names) == 7 {
		names = []string{"daily"}
	}
	return fmt.Sprintf("%s %s-%s %s", strings.Join(names, ","), formatClock(w.start), formatClock(w.end), w.location())
}

func formatClock(d time.Duration) string {
	s := int(d / time.Second)
	return strings.TrimSuffix(fmt.Sprintf("%02d:%02d:%02d", s/3600, s/60%60, s%60), ":00")
}

// Format prints a time that Open has returned, as in "on Sat 2026-03-28 at 22:00 CET (Europe/Berlin)".
func Format(t time.Time) string {
	text := t.Format("on Mon 2006-01-02 at 15:04 MST")
	if zone := t.Location(); zone != time.UTC && zone != time.Local {
		text += " (" + zone.String() + ")"
	}
	return text
}

// Open says whether t is in any of the windows, and when that answer next
// changes: in the zone of the window that changes it, or the zero time if it
// never does. With no windows it is always open.
func Open(ws []Window, t time.Time) (open bool, change time.Time) {
	if len(ws) == 0 {
		return true, time.Time{}
	}
	// A daylight-saving change can swallow a window, so one week is not enough.
	open, change = openWithin(ws, t, 16)
	otherZone := func(w Window) bool { return w.location().String() != ws[0].location().String() }
	if change.IsZero() && slices.ContainsFunc(ws, otherZone) {
		// Windows in different zones may adjoin for only part of the year.
		return openWithin(ws, t, 380)
	}
	return open, change
}

type span struct{ from, to time.Time }

// openWithin is Open, looking only some days ahead.
func openWithin(ws []Window, t time.Time, days int) (bool, time.Time) {
	var spans []span
	for _, w := range ws {
		spans = append(spans, w.spans(t, days+2)...)
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from.Compare(b.from) })

	until := t
	for _, s := range spans {
		if s.from.After(until) {
			if until.Equal(t) {
				return false, s.from
			}
			break
		}
		if s.to.After(until) {
			until = s.to
		}
	}
	if until.Equal(t) || until.Sub(t) > time.Duration(days)*day {
		return until.After(t), time.Time{}
	}
	return true, until
}

// spans lists the window's occurrences from before t until some days after it.
func (w Window) spans(t time.Time, days int) (spans []span) {
	end := w.end
	for end <= w.start {
		end += day
	}
	zone := w.location()
	year, month, date := t.In(zone).Date()
	for i := -2; i <= days; i++ {
		midnight := time.Date(year, month, date+i, 0, 0, 0, 0, time.UTC)
		if !w.startsOn(midnight.Weekday()) {
			continue
		}
		if s := (span{firstInstant(midnight.Add(w.start), zone), firstInstant(midnight.Add(end), zone)}); s.to.After(s.from) {
			spans = append(spans, s)
		}
	}
	return spans
}

// firstInstant returns the first instant at which the clocks of zone show wall, which
// is given as UTC, or later. time.Date promises nothing for a time that the
// clocks skip or repeat.
func firstInstant(wall time.Time, zone *time.Location) time.Time {
	for from := wall.Add(-day).In(zone); ; {
		_, offset := from.Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if t.Before(from) {
			return from
		}
		_, next := from.ZoneBounds()
		if !next.IsZero() && !next.After(from) {
			next = from.Add(time.Hour) // ZoneBounds ends a leap year a day early
		}
		if next.IsZero() || t.Before(next) {
			return t
		}
		from = next
	}
}

func (w Window) startsOn(d time.Weekday) bool { return w.days == 0 || w.days&(1<<d) != 0 }

func (w Window) location() *time.Location { return cmp.Or(w.zone, time.UTC) }
