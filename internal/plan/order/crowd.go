package order

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Every agent receives each write of the Lease and of an Order, and of two writes at once one fails. So the nodes of a
// large Order join the queue one after another, and one agent notes in the status that several have joined.
const (
	// crowd is how many nodes of an Order need none of that.
	crowd = 8
	// atOnce is how many join side by side. The next follows when one has, so the pace is the API server's.
	atOnce = 3
	// passOverAfter is how long a node that does not join holds up the next.
	passOverAfter = time.Second
	// gatherFor is how long a node that has joined leaves it to a peer to say so.
	gatherFor = 6 * time.Second
)

type (
	awaitsJoining struct {
		rule.Condition
		uid    string
		before int
	}
	hasJoined rule.Each[string]
	gathers   rule.Each[string]
)

// isCrowd leaves out a shutdown, whose nodes must learn at once that the whole site stops.
func isCrowd(order model.Order, nodes int) bool {
	return nodes > crowd && order.Request.Kind.Traits().Operation != ds.Shutdown
}

func isCrowded(order model.Order) bool { return isCrowd(order, len(order.Status.Entries)) }

// listsAtOnce reports whether the Order is for this node. Of a crowd that it names, only the first few list it, since each reads all Nodes to do so.
func (o Orders) listsAtOnce(order model.Order) bool {
	if isCrowd(order, len(order.Nodes)) {
		return slices.Contains(order.Nodes[:atOnce], o.Cluster.Self.Name)
	}
	return order.Selects(o.Cluster.Self)
}

// isEarly reports whether the nodes before this one in a large Order are still to join.
func (o Orders) isEarly(order model.Order) bool {
	if !isCrowded(order) || o.entry(order).State != model.OrderPending {
		return false
	}
	before := 0 // since the last node that has joined
	for _, entry := range order.Status.Entries {
		if entry.Node == o.Cluster.Self.Name {
			break
		}
		before++
		if _, inLease := o.Cluster.Lease.Turns[entry.Node]; inLease || entry.State != model.OrderPending {
			before = 0
		}
	}
	isDue := before < atOnce || o.Clock.Lasted(awaitsJoining{uid: order.ID(), before: before}, time.Duration(before-atOnce+1)*passOverAfter)
	return !o.Clock.Latch(hasJoined{Of: order.ID()}, isDue)
}

// canWait reports whether the entry says no more than that this node has joined a large Order, which a peer has noted or may yet.
func (o Orders) canWait(order model.Order, wanted model.OrderEntry) bool {
	written := o.entry(order)
	switch {
	case !isCrowded(order) || wanted.State != model.OrderWaiting || wanted.NeedsPerson:
		return false
	case written.State == model.OrderPending:
		return o.isEarly(order) || !o.Clock.Lasted(gathers{Of: order.ID()}, gatherFor)
	}
	return written.State == model.OrderWaiting && written.StartedAt.IsZero()
}

// noteJoined marks the peers as waiting whose entries in the Lease show that they have taken the Order up.
func (o Orders) noteJoined(order model.Order, entries []model.OrderEntry) {
	for i, entry := range entries {
		if entry.State == model.OrderPending && o.Cluster.Lease.Turns[entry.Node].OrderUID == order.ID() {
			entries[i].State = model.OrderWaiting
		}
	}
}
