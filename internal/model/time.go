package model

import "time"

// Time is one reading of both clocks. Every timer runs on Up, because the wall
// clock of an edge box jumps. Wall serves maintenance windows and people.
type Time struct {
	Wall time.Time
	Up   time.Duration // since the boot
}

// ClockIsSet is false for a date before the first release, which only a box
// that has not yet reached its time server shows.
func (t Time) ClockIsSet() bool { return t.Wall.Year() >= 2025 }

// BootedAt is the time of the boot by the wall clock as it is now. It is a second early, since Kubernetes' times have whole seconds.
func (t Time) BootedAt() time.Time { return t.Wall.Add(-t.Up - time.Second) }
