package model

import (
	"encoding/json"
	"slices"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Lease is the one Lease that holds every node's turn. Each write names the
// version that it was decided on, so of two racing agents only one can win.
type Lease struct {
	Ref
	UID             string
	ResourceVersion string          // empty while the Lease does not exist
	Turns           map[string]Turn // by node
	Halts           []Hold          // sorted by node
	// Retired has, by name, the UID of each quorum member's Node whose retirement has finished. It outlasts that Node.
	Retired map[string]string
}

// Holders lists the nodes that hold a turn once node's entry is replaced by turn.
func (l Lease) Holders(node string, turn *Turn) (holders []string) {
	for name, t := range l.Turns {
		if name != node && t.Held() {
			holders = append(holders, name)
		}
	}
	if turn != nil && turn.Held() {
		holders = append(holders, node)
	}
	slices.Sort(holders)
	return holders
}

// Turn is a node's entry in the Lease. Its JSON is a stored format.
type Turn struct {
	Node      string       `json:"node"`
	State     TurnState    `json:"state"`
	ID        string       `json:"id"` // of the operation
	BootID    string       `json:"bootID"`
	Operation ds.Operation `json:"operation"`
	Why       string       `json:"why"`
	Since     time.Time    `json:"since"`
	Shutdown  bool         `json:"shutdown,omitempty"` // it would join a shutdown of the site
	// KeepsPower is set if that shutdown leaves the node on. It stays set when a reboot outranks the shutdown.
	KeepsPower bool     `json:"keepsPower,omitempty"`
	Purpose    Kind     `json:"purpose,omitempty"` // KindMaintenance, once it is drained for that
	Rollouts   []string `json:"rollouts,omitempty"`
	Halted     []string `json:"halted,omitempty"` // revisions of drivers that do not become ready
	// While the node waits for the sake of an Order, the entry has that Order's UID, the bytes of memory
	// that its VMs have, and the number of ordinary pods that it had when it joined the queue.
	OrderUID string `json:"order,omitempty"`
	VMMemory int64  `json:"vmMemory,omitempty"`
	Pods     int    `json:"pods,omitempty"`
	// Stuck is set while the node waits, and its drain is likely to stall.
	Stuck bool `json:"stuck,omitempty"`
	// ServerUpdate is set while a server waits to be updated, since workers may be waiting for that.
	ServerUpdate bool `json:"serverUpdate,omitempty"`
}

// Held reports whether the entry holds a turn, and is not just a place in the queue.
func (t Turn) Held() bool {
	return t.State != "" && t.State != TurnBlocked && t.State != TurnWaiting
}

// OnItsWayOut reports whether the node holds a turn, and is not yet going back to work.
func (t Turn) OnItsWayOut() bool { return t.Held() && t.State != TurnReturning }

// TurnState is what a node's entry stands for.
type TurnState string

// The states. Any but the first two holds a turn, also one that only a newer agent knows.
const (
	TurnBlocked   TurnState = "blocked"   // it needs a person, and lets others pass
	TurnWaiting   TurnState = "waiting"   // it is in the queue
	TurnHolding   TurnState = "holding"   // it drains, or is drained
	TurnStopped   TurnState = "stopped"   // its VMs and pods have stopped, for a shutdown of the site
	TurnLeaving   TurnState = "leaving"   // it powers off, and needs the API no more
	TurnReturning TurnState = "returning" // it goes back to work
	TurnUnknown   TurnState = "unknown"   // the entry cannot be read
)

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
	// UntilBack holds every operation of the peers, until what has stayed away after one on this node is back.
	UntilBack bool `json:"untilBack,omitempty"`
	// KeptFor names the peer whose hold of that kind this one stands in for, since the Lease has lost it.
	KeptFor string `json:"keptFor,omitempty"`
}

// Until is what lifts a hold.
type Until string

// What lifts a hold.
const (
	UntilRetried        Until = ""
	UntilResumed        Until = "resumed"        // the Order's spec no longer suspends it
	UntilListed         Until = "listed"         // the Order's status names its nodes, and this node's moment to join the queue has come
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

// PeerHalts are the other nodes' halts, as a node has last read them. Its JSON is a stored format.
type PeerHalts struct {
	// The Lease had this UID and this version when OnLease last changed.
	LeaseUID     string `json:"leaseUID,omitempty"`
	LeaseVersion string `json:"leaseVersion,omitempty"`
	OnLease      []Hold `json:"onLease,omitempty"`
	// Lost have gone with a Lease that was deleted or set back, and still hold.
	Lost []Hold `json:"lost,omitempty"`
}

// RosterAnnotation holds the Roster that a node's agent keeps on its own Node.
const RosterAnnotation = "agent.zedkube.io/members"

// Roster has, by group, the members that a quorum group of three or more was last known to have.
// It is what remains of a member whose Node is deleted. Its JSON is a stored format.
type Roster map[string]Members

// Members has the UIDs of Nodes, by name.
type Members map[string]string

// Roster returns what the node's agent has noted. That is empty if it has noted nothing, or if the annotation is damaged.
func (n Node) Roster() (roster Roster, damaged bool) {
	text, noted := n.Annotations[RosterAnnotation]
	if noted && json.Unmarshal([]byte(text), &roster) != nil {
		return Roster{}, true
	}
	if roster == nil {
		roster = Roster{}
	}
	return roster, false
}

// Annotation returns the value of RosterAnnotation, which is empty if no group has members.
func (r Roster) Annotation() string {
	groups := Roster{}
	for group, members := range r {
		if len(members) > 0 {
			groups[group] = members
		}
	}
	if len(groups) == 0 {
		return ""
	}
	data, _ := json.Marshal(groups) // strings always encode
	return string(data)
}

// HasRetired reports whether the Node with that name and UID has finished a retirement.
func (l Lease) HasRetired(name, uid string) bool {
	retired, found := l.Retired[name]
	return found && retired == uid
}
