package model

import (
	"fmt"
	"slices"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Record is what must outlive the agent and the boot. It is written before the
// steps of the Decision that changed it are taken. Its JSON is a stored format.
type Record struct {
	Revision Revision `json:"revision,omitzero"`

	BootID          string        `json:"bootID,omitempty"`
	FirstSeenUptime time.Duration `json:"bootUp,omitempty"` // when this boot was first seen
	// EarlierBoots are the last few values of BootID. A Node that reports one of them is this host's.
	EarlierBoots []string `json:"earlierBoots,omitempty"`
	// StorageRuns are the last few runs of Longhorn's pods on this node. They tell a status from before a boot without a clock.
	StorageRuns []SeenRun `json:"storageRuns,omitempty"`
	// OwnReboot is set if this boot follows a reboot that the agent has run or answered.
	OwnReboot bool `json:"ownReboot,omitempty"`
	// Interrupted is set, until the next request, when this boot cut an operation short.
	Interrupted bool        `json:"interrupted,omitempty"`
	Reboots     []time.Time `json:"reboots,omitempty"`

	Ledger
	Update Update     `json:"update,omitzero"`
	Op     *Operation `json:"operation,omitempty"` // nil while Idle
	// Leftovers warn, until the next request, of what the last way back had to leave as it is.
	Leftovers []ds.Blocker `json:"leftovers,omitempty"`
	// Told is replaced, and never changed.
	Told []Told `json:"told,omitempty"`
	// Orders and PeerHalts are what this node has seen of the site. They too are replaced, and never changed.
	Orders    []KnownOrder `json:"knownOrders,omitempty"`
	PeerHalts PeerHalts    `json:"peerHalts,omitzero"`
}

// Revision tells whether the record or its copy in the cluster is behind the other.
type Revision struct {
	// Lineage is shared by all revisions of one record. It is empty from a start without a record until the copy has been read.
	Lineage string `json:"lineage,omitempty"`
	// Serial counts the changes that are worth copying. Copied is the last that may have been sent.
	Serial int `json:"serial,omitempty"`
	Copied int `json:"copied,omitempty"`
}

// Ledger is every request that is open or remembered, and what has been taken from the sources.
type Ledger struct {
	// Requests are in the order of their arrival.
	Requests []Request `json:"requests,omitempty"`
	// Halts are those that this node's failures have set. The Lease repeats them.
	Halts []Hold `json:"halts,omitempty"`
	// KnowsHalts is set once those on the Lease have been taken in. A record that is new or migrated may lack them.
	KnowsHalts bool `json:"knowsHalts,omitempty"`
	// Outcomes counts those that have been given.
	Outcomes int          `json:"outcomes,omitempty"`
	Device   DeviceOrders `json:"device,omitzero"`
	// Annotation is a request that has been taken from the Node but is still on it.
	Annotation string `json:"annotation,omitempty"`
	// StaysCordoned is set from a retirement until someone lifts the cordon. A restore may bring back the agent's mark on that.
	StaysCordoned bool `json:"staysCordoned,omitempty"`
	// NodeUnread is set from a boot until the Node has been read. A request that is on it then is older than the boot.
	NodeUnread bool `json:"nodeUnread,omitempty"`
}

// DeviceOrders are those of the last device config that was accepted. Only a change in them is a request.
type DeviceOrders struct {
	Timestamp time.Time   `json:"timestamp,omitzero"`
	Reboot    *uint32     `json:"reboot,omitempty"`
	Shutdown  *uint32     `json:"shutdown,omitempty"`
	Release   Release     `json:"release,omitzero"`
	Retry     uint32      `json:"retry,omitempty"`
	Activate  bool        `json:"activate,omitempty"`
	Items     ConfigItems `json:"items,omitzero"`
}

// Clone returns a copy that can be changed without changing r. The slices inside a request are replaced, and never changed.
func (r Record) Clone() Record {
	r.Requests = slices.Clone(r.Requests)
	r.Halts = slices.Clone(r.Halts)
	r.EarlierBoots = slices.Clone(r.EarlierBoots)
	r.StorageRuns = slices.Clone(r.StorageRuns)
	r.Leftovers = slices.Clone(r.Leftovers)
	r.Reboots = slices.Clone(r.Reboots)
	r.Update.SuspectSentinels = slices.Clone(r.Update.SuspectSentinels)
	if r.Op != nil {
		r.Op = new(r.Op.Clone())
	}
	return r
}

// IsSettled reports whether no operation is under way, and no trial can bring another version back.
func (r Record) IsSettled() bool {
	u := r.Update
	return r.Op == nil && u.State == UpdateResting && u.ArmedIn == 0 && u.Running.IsSound()
}

// Check refuses a record that no agent would have written.
func (r Record) Check() error {
	if op := r.Op; op != nil && !slices.Contains(OperationStates(), op.State) {
		return fmt.Errorf("its operation has the state %q", op.State)
	}
	if op := r.Op; op != nil && op.Outcome != "" && op.State != BackingOut && op.State != Recovering {
		return fmt.Errorf("its operation has an outcome, but is %s", op.State)
	}
	for _, request := range r.Requests {
		if request.IsOpen() && request.Kind.Traits().Kind == "" {
			return fmt.Errorf("it has a request for %q", request.Kind)
		}
	}
	return nil
}

// RecordCopy is this node's record as the cluster keeps it, in case the disk loses it or sets it back.
type RecordCopy struct {
	Ref
	// Synced is set once it is known whether there is a copy. Err says why it is not.
	Synced bool
	Err    string
	// ResourceVersion is empty while there is none.
	ResourceVersion string
	// Record is nil if there is none, if it cannot be decoded, or if it is that of an earlier Node of this name.
	Record *Record
}

// CopyRecord writes the copy, if that is still at the step's Version.
type CopyRecord struct {
	Record  Record
	NodeUID string // the copy goes with this Node
}

// Key implements Action.
func (CopyRecord) Key() StepKey { return StepKey{Verb: VerbCopyRecord} }
