package model

import (
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Outcome is how an operation ended.
type Outcome string

// The outcomes.
const (
	Succeeded   Outcome = "Succeeded"
	Withdrawn   Outcome = "Withdrawn" // cancelled, or no longer asked for
	Failed      Outcome = "Failed"
	Interrupted Outcome = "Interrupted" // by a boot that nobody asked for, a lost record or a takeover
)

// Summary is a finished operation, as the history keeps it.
type Summary struct {
	ID        string       `json:"id"`
	Operation ds.Operation `json:"operation"`
	Requests  []ds.Request `json:"requests"`
	StartedAt time.Time    `json:"startedAt"`
	EndedAt   time.Time    `json:"endedAt"`
	Timings   []ds.Timing  `json:"timings"`
	Outcome   Outcome      `json:"outcome"`
	// Reason is Halted if a halt has withdrawn it.
	Reason ds.Reason `json:"reason,omitempty"`
	// Message is empty if all has gone as usual. The estimates leave out an operation that has one.
	Message string `json:"message,omitempty"`
}
