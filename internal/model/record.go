package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Record is what must outlive the agent and the boot. It is written before the
// steps of the Decision that changed it are taken. Its JSON is a stored format.
type Record struct {
	BootID string        `json:"bootID,omitempty"`
	BootUp time.Duration `json:"bootUp,omitempty"` // when this boot was first seen
	// Interrupted is set, until the next request, when this boot cut an operation short.
	Interrupted bool `json:"interrupted,omitempty"`

	ConfigTime      time.Time `json:"configTime,omitzero"`
	RebootCounter   *uint32   `json:"rebootCounter,omitempty"`
	ShutdownCounter *uint32   `json:"shutdownCounter,omitempty"`
	Update          Update    `json:"update,omitzero"`
	// Annotation is a request that has been taken from the Node but is still on it.
	Annotation   string `json:"annotation,omitempty"`
	RolloutAsked bool   `json:"rolloutAsked,omitempty"`

	Requests []Request `json:"requests,omitempty"`
	// Spent holds requests that have been dealt with but that their feed still lists.
	Spent   []Request   `json:"spent,omitempty"`
	Op      *Operation  `json:"operation,omitempty"`
	Failure *Failure    `json:"failure,omitempty"`
	Reboots []time.Time `json:"reboots,omitempty"`
}

// Stage is how far an operation has come. Phases are derived; stages are stored.
type Stage string

// The stages.
const (
	Waiting   Stage = "waiting" // nothing is disturbed
	Draining  Stage = "draining"
	Leaving   Stage = "leaving" // the whole site is stopped; only the order of power-off remains
	Drained   Stage = "drained"
	Acting    Stage = "acting" // the action may have started
	Acted     Stage = "acted"
	Returning Stage = "returning" // after the boot, or backing out
)

// Operation is the one drain that all current requests share.
type Operation struct {
	ID        string       `json:"id"`
	Kind      ds.Operation `json:"kind"`
	Stage     Stage        `json:"stage"`
	StartedAt time.Time    `json:"startedAt"`
	Asked     []ds.Request `json:"asked,omitempty"` // every request that it has served

	// Used is how much of drain.timeout was gone at ClockFrom, which is 0 while the clock stands.
	Used      time.Duration `json:"used,omitempty"`
	ClockFrom time.Duration `json:"clockFrom,omitempty"`

	Cordoned    bool `json:"cordoned,omitempty"`
	StorageDown bool `json:"storageDown,omitempty"` // this node's replicas have been stopped
	// Granted is set once Complete has been published. Someone may be acting on
	// it, so from then on the operation neither pauses nor times out.
	Granted bool `json:"granted,omitempty"`
	// Cleared is set with Granted, until a further request comes. No hold applies meanwhile.
	Cleared bool `json:"cleared,omitempty"`
	// Unfinished is set when it has taken over from an operation that could not
	// bring the node back to work. Pausing would not do that either.
	Unfinished bool          `json:"unfinished,omitempty"`
	Site       bool          `json:"site,omitempty"`
	ActedUp    time.Duration `json:"actedUp,omitempty"`
	Hooks      []HostCommand `json:"hooks,omitempty"` // those that have succeeded

	Booted        bool      `json:"booted,omitempty"`
	VirtWasDown   bool      `json:"virtWasDown,omitempty"`
	VirtHeartbeat time.Time `json:"virtHeartbeat,omitzero"` // the last one before the boot

	Drivers []Ref      `json:"drivers,omitempty"` // to be restarted, and ready before the uncordon
	Deleted []SavedVMI `json:"deleted,omitempty"`
	Scaled  []Workload `json:"scaled,omitempty"`

	// Outcome is set on Returning. Without one the operation only pauses.
	Outcome Outcome `json:"outcome,omitempty"`
	Message string  `json:"message,omitempty"`

	Times PhaseTimes `json:"times,omitzero"`
}

// PhaseTimes says where the time went. A change in it alone is not worth a disk write.
type PhaseTimes struct {
	Phase ds.Phase      `json:"phase,omitempty"`
	Since time.Time     `json:"since,omitzero"`
	Up    time.Duration `json:"up,omitempty"`
	Past  []ds.Timing   `json:"past,omitempty"`
}

// SavedVM is a VMI without an owner, which only we can bring back.
type SavedVMI struct {
	Ref
	UID      string          `json:"uid"`
	Manifest json.RawMessage `json:"manifest"`
}

// Failure stays in the status until its requests are withdrawn or made again.
type Failure struct {
	ds.Failure
	Cordoned bool      `json:"cordoned,omitempty"`
	Requests []Request `json:"requests"`
}

// Check refuses a record that Decide would not have written.
func (r Record) Check() error {
	if op := r.Op; op != nil && !slices.Contains([]Stage{Waiting, Draining, Leaving, Drained, Acting, Acted, Returning}, op.Stage) {
		return fmt.Errorf("its operation has the stage %q", op.Stage)
	} else if op != nil && op.Outcome != "" && op.Stage != Returning {
		return fmt.Errorf("its operation has an outcome, but is %s", op.Stage)
	}
	for _, request := range r.Requests {
		if !slices.Contains([]ds.Operation{ds.Update, ds.Reboot, ds.Shutdown, ds.Drain, ds.Rollout}, request.Operation) {
			return fmt.Errorf("it has a request for %q", request.Operation)
		}
	}
	return nil
}
