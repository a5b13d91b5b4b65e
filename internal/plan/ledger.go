package plan

import (
	"maps"
	"reflect"
	"slices"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Ledger is the one Lease that holds every node's turn. Each write names the
// version that it was decided on, so of two racing agents only one can win.
type Ledger struct {
	Ref
	Version string // empty while the Lease does not exist
	Turns   map[string]Turn
}

// Turn is a node's entry in the Ledger. Its JSON is a stored format.
type Turn struct {
	Node      string       `json:"node"`
	State     TurnState    `json:"state"`
	ID        string       `json:"id"` // of the operation
	BootID    string       `json:"bootID"`
	Operation ds.Operation `json:"operation"`
	Why       string       `json:"why"`
	Since     time.Time    `json:"since"`
	Shutdown  bool         `json:"shutdown,omitempty"` // it would join a shutdown of the site
	Rollouts  []string     `json:"rollouts,omitempty"`
	Halted    []string     `json:"halted,omitempty"` // revisions of drivers that do not become ready
}

// TurnState is what a node's entry stands for.
type TurnState string

// The states. Any but the first two holds a turn, also one that is unknown here.
const (
	TurnBlocked   TurnState = "blocked"
	TurnWaiting   TurnState = "waiting"
	TurnHolding   TurnState = "holding"
	TurnStopped   TurnState = "stopped" // for a site shutdown
	TurnLeaving   TurnState = "leaving" // and needs the API no more
	TurnReturning TurnState = "returning"
	TurnUnknown   TurnState = "unknown" // the entry cannot be read
)

func (t Turn) holds() bool { return t.State != "" && t.State != TurnBlocked && t.State != TurnWaiting }

// Holders lists the nodes that hold a turn once node's entry is replaced by turn.
func (l Ledger) Holders(node string, turn *Turn) (holders []string) {
	for name, t := range l.Turns {
		if name != node && t.holds() {
			holders = append(holders, name)
		}
	}
	if turn != nil && turn.holds() {
		holders = append(holders, node)
	}
	slices.Sort(holders)
	return holders
}

func (l Ledger) names() []string { return slices.Sorted(maps.Keys(l.Turns)) }

func (d *decider) ownTurn() Turn { return d.Cluster.Turns.Turns[d.self.Name] }

// hasTurn does not trust an entry of an earlier operation, whose removal may be under way.
func (d *decider) hasTurn() bool {
	turn := d.ownTurn()
	return turn.holds() && turn.ID == d.rec.Op.ID
}

// writeTurn makes this node's entry what the rules want it to be.
func (d *decider) writeTurn() {
	have, listed := d.Cluster.Turns.Turns[d.self.Name]
	switch op := d.rec.Op; {
	case !d.Cluster.Near || op == nil:
	case d.want.dropTurn && listed:
		d.setTurn(SetTurn{Node: d.self.Name})
	case !d.want.dropTurn && d.want.turn != "":
		turn := Turn{Node: d.self.Name, State: d.want.turn, ID: op.ID, BootID: d.BootID, Operation: op.Kind, Why: d.why(),
			Since: op.StartedAt, Shutdown: d.want.shutdown, Rollouts: d.rolling(), Halted: d.want.halted}
		if turn.holds() {
			if turn.Since = d.now.Wall.UTC(); have.holds() {
				turn.Since = have.Since
			}
		}
		if turn.Since.Equal(have.Since) {
			turn.Since = have.Since
		}
		if !reflect.DeepEqual(turn, have) {
			d.setTurn(SetTurn{Node: d.self.Name, Turn: &turn})
		}
	}
}

func (d *decider) setTurn(write SetTurn) {
	write.Holders = d.Cluster.Turns.Holders(write.Node, write.Turn)
	d.do(step(write, write.Node, d.Cluster.Turns.Version))
}
