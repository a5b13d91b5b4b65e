package order

import (
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
)

// listAfter is how long an Order is left for the agents that it is for to list its nodes.
const listAfter = 10 * time.Second

// An idle agent checks that an Order's Nodes exist once it has stood still for lookForNodesAfter, plus a share of lookForNodesSpread
// that follows from its node's name. All agents see the same last change, and would otherwise read the cluster at the same moment.
const (
	lookForNodesAfter  = 10 * time.Minute
	lookForNodesSpread = 10 * time.Minute
)

type (
	awaitsListing struct {
		rule.Condition
		uid string
	}
	statusUnchanged struct {
		rule.Condition
		uid, version string
	}
)

// Report makes each Order's status what this node knows. Its verdict has only warnings.
// needsPeers is set while the Nodes must be read for that.
func (o Orders) Report(a Activity) (needsPeers bool, v rule.Verdict) {
	v = rule.Open()
	for _, order := range o.Cluster.Orders {
		if order.Deleting || o.leavesListingToOthers(order) {
			continue
		}
		if !o.Cluster.PeersSynced && (isUnlisted(order) || o.mayAwaitDeletedNode(order, a)) {
			needsPeers = true
		}
		if isUnlisted(order) && !o.Cluster.PeersSynced {
			continue
		}
		status := o.wantedStatus(order, a)
		if isWorthWriting(order.Status, status) {
			v.Add(o.Queue.EnsureOrBlock(model.SetOrderStatus{Name: order.Name, UID: order.UID, Status: status}, order.ResourceVersion))
		}
	}
	return needsPeers, v.AsWarnings()
}

func (o Orders) leavesListingToOthers(order model.Order) bool {
	return isUnlisted(order) && !order.Selects(o.Cluster.Self) && !o.Clock.Lasted(awaitsListing{uid: order.UID}, listAfter)
}

// mayAwaitDeletedNode has an idle agent, which watches no peers, look at them now and then.
// One that is far back in the queue has its own times for that.
func (o Orders) mayAwaitDeletedNode(order model.Order, a Activity) bool {
	awaitsNode := slices.Contains([]model.OrderState{model.OrderPending, model.OrderWaiting, model.OrderRunning}, order.Status.State)
	unchanged := statusUnchanged{uid: order.UID, version: order.ResourceVersion}
	return awaitsNode && !a.FarBack && o.Clock.Lasted(unchanged, lookInterval(o.Cluster.Self.Name))
}

func lookInterval(node string) time.Duration {
	seconds := rule.Hash(node) % uint64(lookForNodesSpread/time.Second)
	return lookForNodesAfter + time.Duration(seconds)*time.Second
}

func (o Orders) wantedStatus(order model.Order, a Activity) model.OrderStatus {
	status := order.Status
	if isUnlisted(order) {
		status = o.listNodes(order)
	}
	status.Entries = slices.Clone(status.Entries)
	for i, entry := range status.Entries {
		if entry.Node == o.Cluster.Self.Name {
			status.Entries[i] = o.ownEntry(order, entry, a)
		} else if !entry.State.Ended() && o.isDeleted(entry.Node) {
			status.Entries[i] = entry.End(model.OrderDropped, "there is no such Node", o.Clock.Now().Wall)
		}
	}
	status.ObservedGeneration = order.Generation
	return status.Summed()
}

func (o Orders) isDeleted(peer string) bool {
	return o.Cluster.PeersSynced && !slices.ContainsFunc(o.Cluster.Peers, func(n model.Node) bool { return n.Name == peer })
}

// isUnlisted reports whether no agent has taken the Order up yet.
func isUnlisted(order model.Order) bool {
	return len(order.Status.Entries) == 0 && !order.Status.State.Ended()
}

// listNodes fixes which nodes the Order is for, so that one which joins the site later is not among them.
func (o Orders) listNodes(order model.Order) model.OrderStatus {
	entries := order.PendingEntries(append([]model.Node{o.Cluster.Self}, o.Cluster.Peers...))
	switch {
	case order.Problem != "":
		return model.OrderStatus{State: model.OrderFailed, Message: plainText(order.Problem)}
	case len(entries) == 0:
		return model.OrderStatus{State: model.OrderDropped, Message: "its selector matches no Node"}
	}
	return model.OrderStatus{Entries: entries}
}

// isWorthWriting is false for a new message alone. Each write wakes every agent, and makes the writes of the others conflict.
func isWorthWriting(written, wanted model.OrderStatus) bool {
	sameState := func(a, b model.OrderEntry) bool {
		sameReason := a.Reason == b.Reason || a.Reason == "" // an earlier CRD or a peer of an earlier release drops it
		return a.State == b.State && a.NeedsPerson == b.NeedsPerson && a.StartedAt.Equal(b.StartedAt) && sameReason && (!a.State.Ended() || a.Message == b.Message)
	}
	return written.State != wanted.State || written.ObservedGeneration != wanted.ObservedGeneration || !slices.EqualFunc(written.Entries, wanted.Entries, sameState)
}

// plainText makes text from outside one line that reads back from the API as it was written.
func plainText(text string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(phrase.Clip(text), "")), " ")
}
