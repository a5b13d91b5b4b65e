package order

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
)

// listAfter is how long an Order is left for the agents that it is for to list its nodes. The others then try one after another.
const listAfter = 10 * time.Second

type awaitsListing struct {
	rule.Condition
	uid string
}

// Report makes each Order's status what this node knows. Its verdict has only warnings.
// needsPeers is set while the Nodes must be read for that.
func (o Orders) Report(a Activity) (needsPeers bool, v rule.Verdict) {
	v = rule.Open()
	for _, order := range o.Cluster.Orders {
		if order.Deleting || o.leavesListingToOthers(order) {
			continue
		}
		if isUnlisted(order) && !o.Cluster.PeersSynced {
			needsPeers = true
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
	return isUnlisted(order) && !order.Selects(o.Cluster.Self) && !o.Clock.Lasted(awaitsListing{uid: order.UID}, listAfter+o.stagger())
}

func (o Orders) wantedStatus(order model.Order, a Activity) model.OrderStatus {
	status := order.Status
	if isUnlisted(order) {
		status = o.listNodes(order)
	}
	listed := order
	listed.Status = status
	abandoned := o.abandoned(listed)
	if isUnlisted(order) { // the admission policy lets the first status fail no peer
		maps.DeleteFunc(abandoned, func(_ string, e model.OrderEntry) bool { return e.State == model.OrderFailed })
	}
	status.Entries = slices.Clone(status.Entries)
	for i, entry := range status.Entries {
		if entry.Node == o.Cluster.Self.Name {
			status.Entries[i] = o.ownEntry(order, entry, a)
		} else if ended, found := abandoned[entry.Node]; found {
			status.Entries[i] = ended
		}
	}
	status.ObservedGeneration = order.Generation
	return status.Summed()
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
