package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	. "github.com/zedkube/zedkube/internal/model"
)

// acting reports whether the action may have started.
func acting(op *Operation) bool { return op.Stage == Acting || op.Stage == Acted }

func clone(r Record) Record {
	r.Requests, r.Spent, r.Reboots = slices.Clone(r.Requests), slices.Clone(r.Spent), slices.Clone(r.Reboots)
	if r.Op != nil {
		op := *r.Op
		op.Asked, op.Hooks, op.Drivers = slices.Clone(op.Asked), slices.Clone(op.Hooks), slices.Clone(op.Drivers)
		op.Deleted, op.Scaled, op.Times.Past = slices.Clone(op.Deleted), slices.Clone(op.Scaled), slices.Clone(op.Times.Past)
		r.Op = &op
	}
	if r.Failure != nil {
		failure := *r.Failure
		failure.Requests = slices.Clone(failure.Requests)
		r.Failure = &failure
	}
	return r
}

func differs(r, other Record) bool {
	if r.Op != nil && other.Op != nil {
		op := *r.Op
		op.Times = other.Op.Times
		r.Op = &op
	}
	return !reflect.DeepEqual(r, other)
}

// Memory carries timers from one Decision to the next. Losing it only starts
// them again. An entry lasts for as long as each Decision asks about it.
type Memory struct {
	since    map[string]Time
	rebuilds map[string]sample // by replica
	// returns counts, by owner, how often its pods have come back after an
	// eviction; generation is that count when each pod was first seen.
	returns    map[string]int
	generation map[string]int
}

type sample struct {
	from, percent int // the progress at first, and last
	at, left      time.Duration
}

func newMemory() Memory {
	return Memory{since: map[string]Time{}, rebuilds: map[string]sample{}, returns: map[string]int{}, generation: map[string]int{}}
}

// keep carries over what cannot be asked about while the cluster is unknown.
func (m Memory) keep(old Memory, prefix string) {
	for key, at := range old.since {
		if strings.HasPrefix(key, prefix) {
			m.since[key] = at
		}
	}
	maps.Copy(m.returns, old.returns)
	maps.Copy(m.generation, old.generation)
}
