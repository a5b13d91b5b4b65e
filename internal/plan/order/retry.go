package order

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// A retry puts a new run in the place of the one that has failed, and the agent then opens its entry again.
// StartedAt tells the tries apart. Only an operator's command begins one, so nothing that is lost or set back does.

// Failures lists the Orders that have failed on the node, the oldest first. It leaves out one that
// a later Order has replaced there, since to retry that could bring an old version back, or power the node off.
func Failures(orders []model.Order, node string) (retries []ds.Retry) {
	for _, order := range slices.SortedStableFunc(slices.Values(orders), byAge) {
		entry := order.Status.Entry(node)
		replacesIt := func(later model.Order) bool { return replaces(later, order, node) }
		if entry.State != model.OrderFailed || order.Deleting || slices.ContainsFunc(orders, replacesIt) {
			continue
		}
		retry := request.RetryOf(requestOf(order), TryOf(entry))
		if order.Problem != "" {
			retry.Refusal = plainText(order.Problem)
		}
		retries = append(retries, retry)
	}
	return retries
}

// TryOf names the try that the entry tells of.
func TryOf(entry model.OrderEntry) string { return entry.StartedAt.UTC().Format(time.RFC3339) }

// replaces reports whether the later Order shows that the operator has moved on from the earlier one on
// that node. One that may have been meant as the cure does not: a repair, or a reboot after a failed update.
func replaces(later, earlier model.Order, node string) bool {
	state := later.Status.Entry(node).State
	// Orders are stamped in whole seconds, so of two from the same second either may be the later.
	mayBeLater := later.Created.After(earlier.Created) || later.Created.Equal(earlier.Created) && state != model.OrderFailed
	if !mayBeLater || state == "" || state == model.OrderCancelled || state == model.OrderDropped {
		return false
	}
	failed, next := earlier.Request, later.Request
	isRepair := next.Operation == ds.Drain && next.Purpose != model.Retirement && failed.Operation != ds.Drain
	restartsForUpdate := failed.Operation == ds.Update && (next.Operation == ds.Reboot || next.Operation == ds.Shutdown)
	return !isRepair && !restartsForUpdate
}

// Setbacks lists the Orders that have failed on this node, with those whose entries do not say so yet.
func (o Orders) Setbacks() (retries []ds.Retry) {
	for _, retry := range Failures(o.Cluster.Orders, o.Cluster.Self.Name) {
		if o.entry(o.ofSource(retry.Source)).State == model.OrderFailed {
			retries = append(retries, retry)
		}
	}
	for _, run := range o.Record.Orders {
		order, exists := o.find(run.UID)
		retry := request.RetryOf(run.Request, TryOf(model.OrderEntry{StartedAt: run.StartedAt}))
		switch {
		case run.Outcome != model.OrderFailed || o.entry(order).State.Ended():
			continue
		case !exists:
			retry.Refusal = "the agent cannot read the NodeOperations"
		case run.EndedAt.IsZero():
			retry.Refusal = "the node is still on its way back from the failure; retry when that is over"
		}
		retries = append(retries, retry)
	}
	return retries
}

// Retry begins a new try at the Order of that source, which those halts do not hold.
func (o Orders) Retry(source string, halts []model.Halt) {
	order := o.ofSource(source)
	earlier := o.runOf(order)
	if earlier == nil {
		o.Record.Orders = append(o.Record.Orders, model.OrderRun{})
		earlier = &o.Record.Orders[len(o.Record.Orders)-1]
	}
	run := model.OrderRun{UID: order.UID, Request: requestOf(order)}
	u := o.Record.Update
	switch {
	case earlier.Outcome == model.OrderSucceeded: // a command has given the node up too soon, so only the entry is wrong
		run = *earlier
	case earlier.UpdateRound != 0 && u.Version != run.Request.Version:
		run.Outcome = model.OrderCancelled
		run.Message = replacedUpdate
	default:
		request.Revive(o.Record, run.Request)
	}
	run.Retried = true
	run.SetAside = slices.DeleteFunc(slices.Clone(halts), func(h model.Halt) bool { return h.OrderUID != order.UID })
	// The clock may have gone back since.
	starts := []time.Time{wholeSeconds(o.Clock.Now().Wall), earlier.StartedAt.Add(time.Second), o.entry(order).StartedAt.Add(time.Second)}
	run.StartedAt = slices.MaxFunc(starts, time.Time.Compare)
	*earlier = run
}

// entry is this node's. One that tells of a try before the last retry counts as Pending.
func (o Orders) entry(order model.Order) model.OrderEntry {
	entry := order.Status.Entry(o.Cluster.Self.Name)
	if run := o.runOf(order); run != nil && run.Retried && entry.State == model.OrderFailed && run.StartedAt.After(entry.StartedAt) {
		return model.OrderEntry{Node: entry.Node, State: model.OrderPending}
	}
	return entry
}

// Supersedes reports whether a retry has made this node's own halt of an Order out of date. The node that has failed
// goes first, so the halt stays until it has its turn. A shutdown may need its peers to go with it, and keeps none back.
func Supersedes(record model.Record, halt model.Halt) bool {
	return slices.ContainsFunc(record.Orders, func(run model.OrderRun) bool {
		hasGoneFirst := run.Begun || run.Outcome == model.OrderSucceeded || run.Outcome == model.OrderFailed
		return (hasGoneFirst || run.Request.Operation == ds.Shutdown) && slices.ContainsFunc(run.SetAside, halt.Equal)
	})
}

// ofSource is for a source that Setbacks has listed with an Order.
func (o Orders) ofSource(source string) model.Order {
	i := slices.IndexFunc(o.Cluster.Orders, func(order model.Order) bool { return model.OrderSourcePrefix+order.Name == source })
	return o.Cluster.Orders[i]
}
