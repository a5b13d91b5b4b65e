package turn

import (
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// A node that is far back in the queue watches no more than an idle one, so that a change in the
// cluster is not sent to every node of a large site. It decides nothing meanwhile:
// every gate is checked again, on the whole cluster, before it takes a turn.

const (
	// Such a node reads the cluster now and then, for what the Lease does not show, such as a holder's Node being deleted.
	// The further back it is the less often it does, so that a long queue neither reads at once nor reads much more than a short one.
	shortestRecheck     = 10 * time.Minute
	recheckPerNodeAhead = time.Minute
	// A standstill is a time in which nobody holds a turn. The node looks for its cause after this long.
	// The front of the queue passes over a dead agent sooner.
	lookIntoStandstillAfter = 2 * time.Minute
)

// FullCheck is a check of all the gates that has found nothing in the way but the lack of a free turn.
// It keeps the facts that the node needs while it does not watch them.
type FullCheck struct {
	uptime time.Duration
	// standstillCause is why there was no room although nobody held a turn, such as a peer that is down.
	// It is forgotten once a node takes a turn.
	standstillCause rule.Verdict

	nodes int      // in the site
	down  []string // the peers that were not Ready
}

// NewFullCheck notes one, whose verdict on the turn is noRoom.
func NewFullCheck(f rule.Facts, noRoom rule.Verdict) FullCheck {
	check := FullCheck{uptime: f.Clock.Now().Up, nodes: len(f.Nodes)}
	for _, peer := range f.Cluster.Peers {
		if !peer.Ready {
			check.down = append(check.down, peer.Name)
		}
	}
	if !someoneHasTurn(f.Cluster.Lease) {
		check.standstillCause = noRoom
	}
	return check
}

type nobodyHasTurn struct{ rule.Condition }

// IsFarBack reports whether the Lease and the check show that the node has long to wait. Its own
// entry need not be written yet, which takes many tries when a whole site joins the queue at once.
func (c FullCheck) IsFarBack(f rule.Facts) bool {
	ahead := c.readyNodesAhead(f)
	// The nodes of the next two rounds of turns, and two to spare, stay ready to go.
	front := 2*MaxUnavailable(f.Config, c.nodes) + 2
	if ahead < front || f.Clock.Passed(c.uptime+max(shortestRecheck, time.Duration(ahead)*recheckPerNodeAhead)) {
		return false
	}
	// If the turns stay free for no known cause, those ahead may be dead, or unable to go where this node could.
	return someoneHasTurn(f.Cluster.Lease) || c.standstillCause.IsClosed() || !f.Clock.Lasted(nobodyHasTurn{}, lookIntoStandstillAfter)
}

func someoneHasTurn(lease model.Lease) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(lease.Turns)), model.Turn.Held)
}

// readyNodesAhead leaves out the nodes that were down at the check, so that the front of the queue has nodes that can
// say why the site waits. They are left out only after the sorting, since their entries still give an Order its place.
func (c FullCheck) readyNodesAhead(f rule.Facts) (count int) {
	var waiting []model.Turn
	for name, turn := range f.Cluster.Lease.Turns {
		if turn.State == model.TurnWaiting && name != f.Self() {
			waiting = append(waiting, turn)
		}
	}
	for _, turn := range WaitingAhead(f.Place, waiting) {
		if !slices.Contains(c.down, turn.Node) {
			count++
		}
	}
	return count
}

// Wait says the same whoever has the turn, since each new message would be a write that every agent receives. In a standstill it adds
// the cause that the check has found, since the agents at the front may be dead. It returns the check without a cause that has ended.
func (c FullCheck) Wait(lease model.Lease) (FullCheck, rule.Verdict) {
	v := rule.Open()
	if someoneHasTurn(lease) {
		c.standstillCause = rule.Open()
	}
	if c.standstillCause.IsClosed() {
		v.Add(c.standstillCause)
	}
	v.Wait(rule.About(ds.KindLease, lease.Ref), ds.ReasonQueued,
		"this node is far back in the queue for a turn and seldom checks the cluster, so other blockers may be missing or out of date",
		"wait; zedkube status --all shows the queue, and zedkube plan checks now")
	return c, v
}
