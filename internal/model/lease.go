package model

import (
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
	// While the node waits for the sake of an Order, the entry has that Order's UID, and the bytes of memory that its VMs have.
	OrderUID string `json:"order,omitempty"`
	VMMemory int64  `json:"vmMemory,omitempty"`
	// Stuck is set while the node waits, and its drain is likely to stall.
	Stuck bool `json:"stuck,omitempty"`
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
