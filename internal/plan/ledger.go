package plan

import (
	"maps"
	"reflect"
	"slices"

	. "github.com/zedkube/zedkube/internal/model"
)

func turnNames(l Lease) []string { return slices.Sorted(maps.Keys(l.Turns)) }

func (d *decider) ownTurn() Turn { return d.Cluster.Lease.Turns[d.self.Name] }

// hasTurn does not trust an entry of an earlier operation, whose removal may be under way.
func (d *decider) hasTurn() bool {
	turn := d.ownTurn()
	return turn.Held() && turn.ID == d.rec.Op.ID
}

// writeTurn makes this node's entry what the rules want it to be.
func (d *decider) writeTurn() {
	have, listed := d.Cluster.Lease.Turns[d.self.Name]
	switch op := d.rec.Op; {
	case !d.Cluster.SelfSynced || op == nil:
	case d.want.dropTurn && listed:
		d.setTurn(SetTurn{Node: d.self.Name})
	case !d.want.dropTurn && d.want.turn != "":
		turn := Turn{Node: d.self.Name, State: d.want.turn, ID: op.ID, BootID: d.BootID, Operation: op.Kind, Why: d.why(),
			Since: op.StartedAt, Shutdown: d.want.shutdown, Rollouts: d.rolling(), Halted: d.want.halted}
		if turn.Held() {
			if turn.Since = d.now.Wall.UTC(); have.Held() {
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
	write.Holders = d.Cluster.Lease.Holders(write.Node, write.Turn)
	d.do(step(write, write.Node, d.Cluster.Lease.ResourceVersion))
}
