package model

import "time"

// Hold keeps the requests in its scope from beginning. A halt is a hold that a failure has set.
// Its JSON is a stored format, and peers read a halt's on the Lease.
type Hold struct {
	HoldScope
	// Node is where the failure was. It is empty for a hold that is no halt.
	Node  string    `json:"node"`
	Cause string    `json:"message"`
	At    time.Time `json:"at"`
	Until Until     `json:"until,omitempty"`
}

// HoldScope says what is held. The zero value holds every update and every Order, as a halt does that cannot be read.
type HoldScope struct {
	Release
	OrderUID string `json:"order,omitempty"`
}

// Until is what lifts a hold.
type Until string

// What lifts a hold.
const (
	UntilRetried        Until = ""
	UntilResumed        Until = "resumed"        // the Order's spec no longer suspends it
	UntilListed         Until = "listed"         // the Order's status names its nodes, so that they can take their turns in a good order
	UntilVersionDropped Until = "versionDropped" // no boot would start the version whose staging may have written the sentinel
	UntilBootIsSafe     Until = "bootIsSafe"     // the sentinel's reboot would start no version that must not run
)

// IsHalt reports whether a failure has set the hold.
func (h Hold) IsHalt() bool { return h.Until == UntilRetried }

// HaltID tells one failure from another.
type HaltID struct {
	HoldScope
	At int64 `json:"at"`
}

// ID is the same for a halt in the record and on the Lease.
func (h Hold) ID() HaltID { return HaltID{h.HoldScope, h.At.UnixNano()} }
