package model

import (
	"fmt"
	"slices"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Record is what must outlive the agent and the boot. It is written before the
// steps of the Decision that changed it are taken. Its JSON is a stored format,
// which an older agent must be able to read after a rollback: only add to it.
type Record struct {
	BootID          string        `json:"bootID,omitempty"`
	FirstSeenUptime time.Duration `json:"bootUp,omitempty"` // when this boot was first seen
	// EarlierBoots are the last few values of BootID. A Node that reports one of them is this host's.
	EarlierBoots []string `json:"earlierBoots,omitempty"`
	// StorageRuns are the last few runs of Longhorn's pods on this node. They tell a status from before a boot without a clock.
	StorageRuns []SeenRun `json:"storageRuns,omitempty"`
	// OwnReboot is set if this boot follows a reboot that the agent has run or answered.
	OwnReboot bool `json:"ownReboot,omitempty"`
	// LeaseRead is set once the Lease has been read. Until then it may know of a maintenance that this record does not.
	LeaseRead bool `json:"leaseRead,omitempty"`
	// Interrupted is set, until the next request, when this boot cut an operation short.
	Interrupted bool `json:"interrupted,omitempty"`

	ConfigTime      time.Time `json:"configTime,omitzero"`
	RebootCounter   *uint32   `json:"rebootCounter,omitempty"`
	ShutdownCounter *uint32   `json:"shutdownCounter,omitempty"`
	// DeviceItems are those of the last device config that was accepted.
	DeviceItems ConfigItems `json:"deviceItems,omitzero"`
	Update      Update      `json:"update,omitzero"`
	Trial       Trial       `json:"trial,omitzero"`
	// Annotation is a request that has been taken from the Node but is still on it.
	Annotation string `json:"annotation,omitempty"`
	// NodeUnread is set from a boot until the Node has been read. A request that is on it then is older than the boot.
	NodeUnread   bool `json:"nodeUnread,omitempty"`
	RolloutAsked bool `json:"rolloutAsked,omitempty"`

	Requests []Request `json:"requests,omitempty"`
	// Spent holds requests that have been dealt with, but that are still in their RequestList.
	Spent   []Request   `json:"spent,omitempty"`
	Op      *Operation  `json:"operation,omitempty"` // nil while Idle
	Failure *Failure    `json:"failure,omitempty"`
	Reboots []time.Time `json:"reboots,omitempty"`
	Orders  []OrderRun  `json:"orders,omitempty"`
	// Halts are this node's, until the Lease shows them.
	Halts []Halt `json:"halts,omitempty"`
	// Leftovers warn, until the next request, of what the last way back had to leave as it is.
	Leftovers []ds.Blocker `json:"leftovers,omitempty"`
}

// Failure stays in the status until its requests are withdrawn or made again. One
// that has none, because it came after their boot, stays until any request or a cancel.
type Failure struct {
	ds.Failure
	Cordoned bool      `json:"cordoned,omitempty"`
	Requests []Request `json:"requests"`
}

// Clone returns a copy that can be changed without changing r.
func (r Record) Clone() Record {
	r.Requests = slices.Clone(r.Requests)
	r.EarlierBoots = slices.Clone(r.EarlierBoots)
	r.StorageRuns = slices.Clone(r.StorageRuns)
	r.Spent = slices.Clone(r.Spent)
	r.Orders = slices.Clone(r.Orders)
	r.Halts = slices.Clone(r.Halts)
	r.Leftovers = slices.Clone(r.Leftovers)
	r.Reboots = slices.Clone(r.Reboots)
	if r.Op != nil {
		r.Op = new(r.Op.Clone())
	}
	if r.Failure != nil {
		r.Failure = new(*r.Failure)
		r.Failure.Requests = slices.Clone(r.Failure.Requests)
	}
	return r
}

// Check refuses a record that no agent would have written.
func (r Record) Check() error {
	stages := []Stage{StageWaiting, StageDraining, StageLeaving, StageDrained, StageActing, StageActed, StageReturning}
	if r.Op != nil && !slices.Contains(stages, r.Op.Stage) {
		return fmt.Errorf("its operation has the stage %q", r.Op.Stage)
	}
	if r.Op != nil && r.Op.Outcome != "" && r.Op.Stage != StageReturning {
		return fmt.Errorf("its operation has an outcome, but is %s", r.Op.Stage)
	}
	for _, request := range r.Requests {
		if !slices.Contains([]ds.Operation{ds.Update, ds.Reboot, ds.Shutdown, ds.Drain, ds.Rollout}, request.Operation) {
			return fmt.Errorf("it has a request for %q", request.Operation)
		}
	}
	return nil
}
