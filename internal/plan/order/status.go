package order

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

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

// Needs says what must be watched to keep the statuses.
type Needs struct {
	All bool
	// Members are label selectors of Nodes.
	Members []string
}

// Report makes each Order's status what this node knows. Its verdict has only warnings.
func (o Orders) Report(a Activity) (needs Needs, v rule.Verdict) {
	v = rule.Open()
	for _, order := range o.Cluster.Orders {
		if order.Deleting || o.leavesListingToOthers(order) {
			continue
		}
		if o.awaitsReports(order) {
			o.allNodes(&needs)
		}
		status := order.Status
		switch {
		case order.IsPlan:
			status = o.planStatus(order, a, &needs)
		case !isUnlisted(order):
			status = o.wantedStatus(order, status, a)
		default:
			if nodes, known := o.allNodes(&needs); known {
				status = o.wantedStatus(order, o.listNodes(order, nodes), a)
			}
		}
		if isWorthWriting(order, status) {
			v.Add(o.Queue.EnsureOrBlock(model.SetOrderStatus{IsPlan: order.IsPlan, Name: order.Name, UID: order.UID, Status: status}, order.ResourceVersion))
		}
	}
	return needs, v.AsWarnings()
}

func (o Orders) leavesListingToOthers(order model.Order) bool {
	return isUnlisted(order) && !o.listsAtOnce(order) && !o.Clock.Lasted(awaitsListing{uid: order.UID}, listAfter+o.stagger())
}

func (o Orders) wantedStatus(order model.Order, status model.OrderStatus, a Activity) model.OrderStatus {
	listed := order
	listed.Status = status
	abandoned := o.abandoned(listed)
	if isUnlisted(order) { // the admission policy lets the first status fail no peer
		maps.DeleteFunc(abandoned, func(_ string, e model.OrderEntry) bool { return e.State == model.OrderFailed })
	}
	status.Entries = slices.Clone(status.Entries)
	for i, entry := range status.Entries {
		if ended, found := abandoned[entry.Node]; found {
			status.Entries[i] = ended
		}
		if entry.Node != o.Cluster.Self.Name {
			continue
		}
		if own := o.ownEntry(order, entry, a); !o.canWait(listed, own) {
			status.Entries[i] = own
		}
	}
	if isCrowded(order) && status.Entry(o.Cluster.Self.Name).State != o.entry(order).State { // the status is written anyway
		o.noteJoined(order, status.Entries)
	}
	status.ObservedGeneration = order.Generation
	return status.Summed()
}

// isUnlisted reports whether no agent has taken the Order up yet, or a plan since its last edit.
func isUnlisted(order model.Order) bool {
	if order.IsPlan {
		return order.Status.ObservedGeneration != order.Generation
	}
	return len(order.Status.Entries) == 0 && !order.Status.State.Ended()
}

// listNodes fixes which nodes the Order is for, so that one which joins the site later is not among them.
func (o Orders) listNodes(order model.Order, nodes []model.Node) model.OrderStatus {
	entries := order.PendingEntries(nodes)
	for i, entry := range entries {
		if !slices.ContainsFunc(nodes, func(node model.Node) bool { return node.Name == entry.Node }) {
			entries[i] = entry.End(model.OrderDropped, noSuchNode, o.serverTime())
		}
	}
	return statusOf(order, entries)
}

const noSuchNode = "there is no such Node"

// allNodes asks for no more than the Nodes, since every agent does so at the same moment.
func (o Orders) allNodes(needs *Needs) (nodes []model.Node, known bool) {
	if !o.Cluster.PeersSynced {
		needs.Members = append(needs.Members, labels.Everything().String())
	}
	return o.nodes()
}

// statusOf says why an Order has no entries.
func statusOf(order model.Order, entries []model.OrderEntry) model.OrderStatus {
	switch {
	case order.Problem != "" && (!order.IsPlan || len(entries) == 0): // a peer's agent may be able to use a plan
		return model.OrderStatus{State: model.OrderFailed, Message: plainText(order.Problem)}
	case len(entries) == 0:
		return model.OrderStatus{State: model.OrderDropped, Message: "its selector matches no Node"}
	}
	return model.OrderStatus{Entries: entries}
}

// isWorthWriting is false for a new message alone. Each write wakes every agent, and makes the writes of the others conflict.
func isWorthWriting(order model.Order, wanted model.OrderStatus) bool {
	written := order.Status
	sameState := func(a, b model.OrderEntry) bool {
		sameReason := a.Reason == b.Reason || a.Reason == "" && !order.IsPlan // an earlier CRD or a peer of an earlier release drops it
		return a.Node == b.Node && a.Version == b.Version && a.State == b.State && a.NeedsPerson == b.NeedsPerson && a.StartedAt.Equal(b.StartedAt) && sameReason && (!a.State.Ended() || a.Message == b.Message)
	}
	return written.State != wanted.State || written.ObservedGeneration != wanted.ObservedGeneration || !slices.EqualFunc(written.Entries, wanted.Entries, sameState)
}

// plainText makes text from outside one line that reads back from the API as it was written.
func plainText(text string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(phrase.Clip(text), "")), " ")
}
