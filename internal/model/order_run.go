package model

import "time"

// OrderRun is what the agent remembers of an Order, for as long as the Order
// exists. It is what keeps one Order from being carried out twice. Its JSON is a stored format.
//
// A run is noted, and then makes its request unless the Order is halted or suspended.
// It is Begun, perhaps Answered, gets an Outcome with the end of the request, and ends with the way back.
type OrderRun struct {
	UID       string    `json:"uid"`
	Request   Request   `json:"request"`
	StartedAt time.Time `json:"startedAt"`
	// Retried is set if it takes the place of a try that has failed. Its StartedAt is then later than that try's.
	Retried bool `json:"retried,omitempty"`
	// SetAside are the Order's halts at the time of that retry. They do not hold this run.
	SetAside []Halt `json:"setAside,omitempty"`
	// UpdateRound is the Update.Round that carries it out, once there is one.
	UpdateRound int `json:"updateRound,omitempty"`
	// Begun is set while the node drains for it. It is then too late to halt or suspend it.
	Begun bool `json:"begun,omitempty"`
	// Answered is set once the node has been drained for it.
	Answered bool `json:"answered,omitempty"`
	// PoweredOff is set once the node has been let go for a shutdown.
	PoweredOff bool `json:"poweredOff,omitempty"`

	// Outcome is set once its request is over. The way back to work can still make it a failure.
	Outcome OrderState `json:"outcome,omitempty"`
	Message string     `json:"message,omitempty"`
	// EndedAt is set once the outcome is final.
	EndedAt time.Time `json:"endedAt,omitzero"`
}
