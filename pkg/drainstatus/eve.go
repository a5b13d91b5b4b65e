package drainstatus

import "time"

// Requester is EVE's number for the kind of operation behind a request.
type Requester int

// The requesters that EVE knows.
const (
	RequestedByNone     Requester = 1
	RequestedByDeviceOp Requester = 2 // a reboot or shutdown
	RequestedByUpdate   Requester = 3 // a base OS update
)

// State is EVE's number for how far a drain has come.
type State int

// The states that EVE knows. The agent never publishes NotSupported, Starting
// or Cordoned: EVE lets a new command through undrained on the first and last.
const (
	StateUnknown State = iota
	StateNotSupported
	StateNotRequested
	StateRequested
	StateStarting
	StateCordoned
	StateFailedCordon
	StateDrainRetrying
	StateFailedDrain
	StateComplete
)

// NodeDrainRequest is what a local agent publishes to ask for a drain. The
// requester carries out its operation once the status is StateComplete.
// Publishing a different value asks again; unpublishing withdraws.
type NodeDrainRequest struct {
	RequestedAt time.Time
	RequestedBy Requester
	Context     string // "reboot", "shutdown", or what identifies an update
}

// NodeDrainStatus is the answer to a NodeDrainRequest.
type NodeDrainStatus struct {
	Status      State
	RequestedBy Requester
}
