// Package phrase puts values and errors into words, and makes text from users and the cluster safe to show.
package phrase

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Clip bounds text that comes from outside.
func Clip(text string) string {
	const limit = 600
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// Duration prints a duration as people say it: 45s, 12m, 2h30m.
func Duration(d time.Duration) string {
	d = d.Round(time.Second)
	if d < time.Minute {
		return d.String()
	}
	minutes := int(d.Round(time.Minute).Minutes())
	switch {
	case minutes < 60:
		return fmt.Sprintf("%dm", minutes)
	case minutes%60 == 0:
		return fmt.Sprintf("%dh", minutes/60)
	}
	return fmt.Sprintf("%dh%dm", minutes/60, minutes%60)
}

// Count prints a number with the right form of its noun.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Time prints a moment in UTC.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// WithCause adds the cause to a message, if one is known.
func WithCause(message, cause string) string {
	if cause == "" {
		return message
	}
	return message + ": " + cause
}

// Bytes gives a size in the unit that suits it, such as "1.5 GiB".
func Bytes(n int64) string {
	switch {
	case n >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(n)/(1<<30))
	case n >= 1<<20:
		return fmt.Sprintf("%.4g MiB", math.Round(float64(n)/(1<<20)*10)/10)
	case n >= 1<<10:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d B", n)
}
