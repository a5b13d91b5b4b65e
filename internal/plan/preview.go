package plan

import (
	"maps"
	"slices"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Fate is what a drain does to one object.
type Fate string

// The fates.
const (
	Move        Fate = "migrate"
	Stop        Fate = "stop"
	Evict       Fate = "evict"
	Copy        Fate = "copy"
	TakeOffline Fate = "offline"
)

// Item is one line of a forecast.
type Item struct {
	Fate Fate    `json:"fate"`
	Kind ds.Kind `json:"kind"`
	Ref
	Note string `json:"note,omitempty"`
}

func (d *decider) foresee(fate Fate, kind ds.Kind, ref Ref, note string) {
	d.out.Forecast = append(d.out.Forecast, Item{Fate: fate, Kind: kind, Ref: ref, Note: clip(note)})
}

// Preview is what a request would come to if it were made now.
type Preview struct {
	Node      string       `json:"node"`
	Operation ds.Operation `json:"operation"`
	// Safe means that the drain could start now, and would wait only for its own work.
	Safe     bool         `json:"safe"`
	Items    []Item       `json:"items"`
	Blockers []ds.Blocker `json:"blockers"`
	Warnings []ds.Blocker `json:"warnings"`
}

// Foresee asks Decide about a request that has not been made. Of the record it
// uses only the past reboots.
func Foresee(s Snapshot, request Request, now Time) Preview {
	s.Record = Record{BootID: s.BootID, BootUp: now.Up, Reboots: s.Record.Reboots}
	s.Commands, s.Config.Rollouts = []Command{{Request: request}}, nil
	s.Cluster.Self.Marks = withoutKey(s.Cluster.Self.Marks, RequestAnnotation)
	decision := Decide(s, now)
	blockers := slices.DeleteFunc(decision.Status.Blockers, func(b ds.Blocker) bool { return b.Needs == ds.NeedsWork })
	if text := s.Cluster.Self.Marks[StatusAnnotation]; text != "" {
		busy := aboutNode(s.Cluster.Self.Name)
		busy.Reason, busy.Message, busy.Remedy = ds.ReasonQueued, "an operation is under way, which this request would join: "+clip(text), peerRemedy
		decision.Status.Warnings = append(decision.Status.Warnings, busy)
	}
	return Preview{
		Node: s.Cluster.Self.Name, Operation: request.Operation, Safe: s.Cluster.Whole && len(blockers) == 0, Blockers: blockers,
		Items: append([]Item{}, decision.Forecast...), Warnings: append([]ds.Blocker{}, decision.Status.Warnings...),
	}
}

func withoutKey(m map[string]string, key string) map[string]string {
	m = maps.Clone(m)
	delete(m, key)
	return m
}
