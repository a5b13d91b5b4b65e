package model

import ds "github.com/zedkube/zedkube/pkg/drainstatus"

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
