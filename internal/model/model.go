// Package model holds the types that the other packages share: the facts about
// the cluster and the host, requests, steps and the record. It decides nothing.
package model

import (
	"time"
)

// Ref names an object. Namespace is empty for one that is cluster-scoped.
type Ref struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}

// Reference gives each type that embeds a Ref a way to be looked up by it.
func (r Ref) Reference() Ref { return r }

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
