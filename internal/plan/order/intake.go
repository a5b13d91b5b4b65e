// Package order carries out NodeOperations. It turns each into a request once, and
// keeps this node's entry in its status. No agent leads: each write names the version that it was decided on.
package order

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// List names the request list of the Orders. It is stored with each request.
const List = "orders"

// Orders follows the NodeOperations for this node, during one decision.
type Orders struct {
	Record  *model.Record
	Cluster model.Cluster
	Clock   *rule.Clock
	Queue   *rule.Queue
}

// Intake is what the Orders ask for now.
type Intake struct {
	List model.RequestList
	// Deferred has a blocker for each Order that is halted or suspended. Those make no request.
	Deferred rule.Verdict
}

// TakeUp notes each new Order in the record, and lists the requests of those that stand. The Orders must be
// synced. firstLook is set if this process has not read them before, and irrevocable if nothing can be called back.
func (o Orders) TakeUp(firstLook, irrevocable bool) Intake {
	o.forgetEnded()
	in := Intake{Deferred: rule.Open()}
	for _, order := range slices.SortedStableFunc(slices.Values(o.Cluster.Orders), byAge) {
		if o.isNew(order) {
			o.Record.Orders = append(o.Record.Orders, o.newRun(order, firstLook))
		}
		run := o.runOf(order)
		if run != nil && run.Outcome == "" && o.Record.OwnReboot && o.hasExpired(order) && !run.PoweredOff {
			o.drop(run, expired) // it has outlasted a reboot that took far longer than this host's clock says
		}
		r := requestOf(order)
		switch {
		case request.IsSpent(o.Record, r) && (run != nil || request.FailureOf(o.Record, r) != nil):
			// The record remembers that it is spent, and any failure, for as long as it is listed.
			in.List.Requests = append(in.List.Requests, r)
		case run != nil && o.stands(order, *run):
			o.ask(&in, order, run)
		}
	}
	if !irrevocable {
		o.abandonWithdrawnUpdate()
	}
	return in
}

func byAge(a, b model.Order) int { return a.Created.Compare(b.Created) }

func (o Orders) ask(in *Intake, order model.Order, run *model.OrderRun) {
	deferral := o.deferral(order, *run)
	in.Deferred.Add(deferral)
	switch {
	case run.Request.Operation == ds.Update:
		o.askForUpdate(run, deferral.IsOpen())
	case deferral.IsOpen():
		in.List.Requests = append(in.List.Requests, run.Request)
	}
}

// askForUpdate lets one update end before the next begins, unless its version is halted.
func (o Orders) askForUpdate(run *model.OrderRun, mayGoAhead bool) {
	u := &o.Record.Update
	otherIsHalted := u.HaltedBy.Version != "" && u.Version != run.Request.Version
	if run.UpdateRound == 0 && mayGoAhead && (!update.IsUnderWay(*u) || otherIsHalted) {
		r := run.Request
		r.At = run.StartedAt
		update.Order(u, r)
		u.Retried = run.Retried
		run.UpdateRound = u.Round
	}
	if carriesOut(*u, *run) {
		u.Activate = mayGoAhead
	}
}

func carriesOut(u model.Update, run model.OrderRun) bool { return u.Operator.ID == run.UID }

// abandonWithdrawnUpdate carries one through that has been activated, since the next boot would start it anyway.
func (o Orders) abandonWithdrawnUpdate() {
	u := o.Record.Update
	if u.Operator.List != List || update.IsActivated(u) {
		return
	}
	order, exists := o.find(u.Operator.ID)
	if run := o.runOf(order); !exists || run == nil || !o.stands(order, *run) {
		update.Cancel(o.Record)
	}
}

// deferral is closed while the node must not begin the Order.
func (o Orders) deferral(order model.Order, run model.OrderRun) rule.Verdict {
	v := rule.Open()
	if run.Begun || request.HasDeadline(run.Request) {
		return v
	}
	if order.Suspend {
		v.Block(rule.Named(ds.KindOrder, order.Name), ds.ReasonSuspended, "it is suspended", "set spec.suspend to false")
	}
	for _, halt := range o.Cluster.Lease.Halts {
		if halt.OrderUID == order.UID && !slices.ContainsFunc(run.SetAside, halt.Equal) || halt.Unreadable() {
			v.Add(Halted(halt, "the NodeOperation "+order.Name))
		}
	}
	return v
}

// Halted is the blocker for what a failure on some node keeps from starting.
func Halted(halt model.Halt, what string) rule.Verdict {
	v := rule.Open()
	v.Block(rule.Node(halt.Node), ds.ReasonHalted, what+" is halted, because it has failed there: "+halt.Message,
		"find the cause, and then run zedkube retry --all; if that node is already trying again, wait until it has gone first")
	return v
}

// stands reports whether the Order still asks something of this node.
func (o Orders) stands(order model.Order, run model.OrderRun) bool {
	entry := o.entry(order)
	// A battery does not wait for the status to be written.
	isForThisNode := entry.Node != "" || isUnlisted(order) && request.HasDeadline(run.Request)
	isOpen := !entry.State.Ended() || isEarlySuccess(entry, run)
	return run.Outcome == "" && !order.Deleting && isForThisNode && isOpen
}

// isEarlySuccess reports whether the entry is the success that a shutdown reports ahead of time, while it still can.
func isEarlySuccess(entry model.OrderEntry, run model.OrderRun) bool {
	return run.Request.Operation == ds.Shutdown && entry.State == model.OrderSucceeded
}

// forgetEnded drops the runs whose Orders are gone, and those whose entries someone else has ended. A run whose request is
// still recorded is kept, since it may be too late to withdraw that. So is one with an outcome, in case its Order is set back.
func (o Orders) forgetEnded() {
	o.Record.Orders = slices.DeleteFunc(slices.Clone(o.Record.Orders), func(run model.OrderRun) bool {
		order, exists := o.find(run.UID)
		entry := o.entry(order)
		_, recorded := o.recorded(run)
		return !exists || entry.State.Ended() && run.Outcome == "" && !recorded && !isEarlySuccess(entry, run)
	})
}

// recorded returns the run's request, if the record has it. An Order that has been made again under the same name has another.
func (o Orders) recorded(run model.OrderRun) (r model.Request, found bool) {
	r, found = request.Find(o.Record, run.Request.Source)
	return r, found && (r.ID == run.UID || r.List == request.UpdateList && carriesOut(o.Record.Update, run))
}

// OriginOf returns the UID of the Order that has made the request, or "" if none has.
func (o Orders) OriginOf(r model.Request) string {
	for _, run := range o.Record.Orders {
		if made, found := o.recorded(run); found && made.Source == r.Source {
			return run.UID
		}
	}
	return ""
}

func (o Orders) find(uid string) (order model.Order, found bool) {
	i := slices.IndexFunc(o.Cluster.Orders, func(order model.Order) bool { return order.UID == uid })
	if i < 0 {
		return model.Order{}, false
	}
	return o.Cluster.Orders[i], true
}

// runOf returns nil if the Order has not been taken up here.
func (o Orders) runOf(order model.Order) *model.OrderRun {
	i := slices.IndexFunc(o.Record.Orders, func(run model.OrderRun) bool { return run.UID == order.UID })
	if i < 0 {
		return nil
	}
	return &o.Record.Orders[i]
}

func requestOf(order model.Order) model.Request {
	r := order.Request
	r.Source = model.OrderSourcePrefix + order.Name
	r.ID = order.UID
	r.List = List
	r.Detail = phrase.Clip(r.Detail)
	return r
}
