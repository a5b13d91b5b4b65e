package model

import "time"

// OrderRun is what the agent remembers of an Order, until the Order's status has the
// outcome. It is what keeps one Order from being carried out twice. Its JSON is a stored format.
//
// A run is noted, and then makes its request unless the Order is halted or suspended.
// It is Begun, perhaps Answered, gets an Outcome with the end of the request, and ends with the way back.
type OrderRun struct {
	UID       string    `json:"uid"`
	Request   Request   `json:"request"`
	StartedAt time.Time `json:"startedAt"`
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
