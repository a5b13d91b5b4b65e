package order

import (
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/update"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// messageEvery is how often a status is written for a new message alone. Each write wakes every agent.
const messageEvery = 5 * time.Second

// goingDown is the last message before a reboot, so it is written at once.
const goingDown = "it is drained, and goes down"

// listAfter is how long an Order is left for the agents that it is for to list its nodes.
const listAfter = 10 * time.Second

type (
	awaitsListing struct {
		timer.Key
		uid string
	}
	messageOutdated struct {
		timer.Key
		uid, written string
	}
)

// Report makes each Order's status what this node knows. Its verdict has only warnings.
// needsPeers is set while the Nodes must be read for that.
func (o Orders) Report(a Activity) (needsPeers bool, v verdict.Verdict) {
	v = verdict.Open()
	for _, order := range o.Cluster.Orders {
		status := order.Status
		status.Entries = slices.Clone(status.Entries)
		switch {
		case order.Deleting:
			continue
		case !isUnlisted(order):
		case !order.Selects(o.Cluster.Self) && !o.Clock.Lasted(awaitsListing{uid: order.UID}, listAfter):
			continue
		case !o.Cluster.PeersSynced:
			needsPeers = true
			continue
		default:
			status = o.listNodes(order)
		}
		for i, entry := range status.Entries {
			status.Entries[i] = o.updated(order, entry, a)
		}
		status = status.Summed()
		status.ObservedGeneration = order.Generation
		if o.isWorthWriting(order, status) {
			v.Add(o.Queue.EnsureOrBlock(model.SetOrderStatus{Name: order.Name, UID: order.UID, Status: status}, order.ResourceVersion))
		}
	}
	return needsPeers, v.AsWarnings()
}

// isUnlisted reports whether no agent has taken the Order up yet.
func isUnlisted(order model.Order) bool {
	return len(order.Status.Entries) == 0 && !order.Status.State.Ended()
}

// listNodes fixes which nodes the Order is for, so that one which joins the site later is not among them.
func (o Orders) listNodes(order model.Order) model.OrderStatus {
	names := slices.Clone(order.Nodes)
	for _, node := range append([]model.Node{o.Cluster.Self}, o.Cluster.Peers...) {
		if order.Selects(node) {
			names = append(names, node.Name)
		}
	}
	switch {
	case order.Problem != "":
		return model.OrderStatus{State: model.OrderFailed, Message: plainText(order.Problem)}
	case len(names) == 0:
		return model.OrderStatus{State: model.OrderDropped, Message: "its selector matches no Node"}
	}
	slices.Sort(names)
	var status model.OrderStatus
	for _, name := range slices.Compact(names) {
		status.Entries = append(status.Entries, model.OrderEntry{Node: name, State: model.OrderPending})
	}
	return status
}

// updated returns what an entry should say. Of other nodes it knows only whether they exist.
func (o Orders) updated(order model.Order, entry model.OrderEntry, a Activity) model.OrderEntry {
	run := o.runOf(order)
	isOwn := entry.Node == o.Cluster.Self.Name
	isGone := o.Cluster.PeersSynced && !slices.ContainsFunc(o.Cluster.Peers, func(n model.Node) bool { return n.Name == entry.Node })
	end := func(state model.OrderState, message string) model.OrderEntry {
		return model.OrderEntry{Node: entry.Node, State: state, Message: message, StartedAt: entry.StartedAt, EndedAt: wholeSeconds(o.Clock.Now().Wall)}
	}
	switch {
	case isOwn && run != nil && (!entry.State.Ended() || isFarewell(entry, *run)):
		return o.entryOf(order, *run, a)
	case entry.State.Ended():
	case isOwn && order.Problem != "":
		return end(model.OrderFailed, plainText(order.Problem))
	case !isOwn && isGone:
		return end(model.OrderDropped, "there is no such Node")
	}
	return entry
}

func (o Orders) entryOf(order model.Order, run model.OrderRun, a Activity) model.OrderEntry {
	entry := model.OrderEntry{Node: o.Cluster.Self.Name, StartedAt: run.StartedAt}
	_, recorded := request.Find(o.Record, run.Request.Source)
	u := o.Record.Update
	waitsFor := a.Verdict
	switch deferral := o.deferral(order); {
	case !run.EndedAt.IsZero():
		entry.State = run.Outcome
		entry.Message = plainText(run.Message)
		entry.EndedAt = run.EndedAt
		return entry
	case recorded && run.Request.Operation == ds.Shutdown && a.PoweringOff:
		entry.State = model.OrderSucceeded
		entry.Message = "it powers off"
		return entry
	case recorded && run.Answered && run.Request.Operation == ds.Drain && run.Request.Purpose != model.Retirement:
		entry.State = model.OrderDrained
		return entry
	case run.Outcome != "", recorded && a.Begun, carriesOut(u, run) && update.IsActivated(u):
		entry.State = model.OrderRunning
	case !deferral.IsOpen() && !request.HasDeadline(run.Request):
		entry.State = model.OrderHalted
		if deferral.Blockers()[0].Reason == ds.ReasonSuspended {
			entry.State = model.OrderSuspended
		}
		waitsFor = deferral
	case carriesOut(u, run) && u.HaltedBy.Node != "":
		entry.State = model.OrderHalted
		waitsFor = Halted(u.HaltedBy, "the update to "+u.Version)
	default:
		entry.State = model.OrderWaiting
	}
	switch {
	case len(waitsFor.Blockers()) > 0:
		entry.Message = plainText(waitsFor.MainBlocker())
	case entry.State == model.OrderRunning && a.Phase == ds.Complete:
		entry.Message = goingDown
	}
	entry.NeedsPerson = waitsFor.NeedsPerson() && entry.State != model.OrderSuspended
	return entry
}

func (o Orders) isWorthWriting(order model.Order, wanted model.OrderStatus) bool {
	written := order.Status
	sameState := func(a, b model.OrderEntry) bool { return a.State == b.State && a.NeedsPerson == b.NeedsPerson }
	if written.State != wanted.State || written.ObservedGeneration != wanted.ObservedGeneration || !slices.EqualFunc(written.Entries, wanted.Entries, sameState) {
		return true
	}
	self := o.Cluster.Self.Name
	message, news := written.Entry(self).Message, wanted.Entry(self).Message
	if news == message || news == "" {
		return false
	}
	return news == goingDown || message == "" || o.Clock.Lasted(messageOutdated{uid: order.UID, written: message}, messageEvery)
}

// AwaitsFarewell reports whether some shutdown has yet to show in its Order that this node powers off.
func (o Orders) AwaitsFarewell() bool {
	return slices.ContainsFunc(o.Cluster.Orders, func(order model.Order) bool {
		run := o.runOf(order)
		return run != nil && run.Request.Operation == ds.Shutdown && run.Outcome == "" && !order.Status.Entry(o.Cluster.Self.Name).State.Ended()
	})
}

// plainText makes text from outside one line that reads back from the API as it was written.
func plainText(text string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(phrase.Clip(text), "")), " ")
}
