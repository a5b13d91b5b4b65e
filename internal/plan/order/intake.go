// Package order hands each NodeOperation to the ledger once, and each UpdatePlan whenever the node lacks its version. It keeps
// this node's entry in their status. No agent leads: each write names the version that it was decided on.
package order

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Orders follows the NodeOperations and UpdatePlans for this node, during one decision. They must be synced.
type Orders struct {
	Ledger  *request.Ledger
	Cluster model.Cluster
	Boot    Boot
	Clock   *rule.Clock
	Queue   *rule.Queue
	// Heartbeats is set if the agents write them, so that silence means something.
	Heartbeats bool
	// Running is the slot that has booted, or the zero value while that is not known.
	Running model.Slot
	// Members has the Nodes of each selector in Needs.Members that has been read.
	Members map[string][]model.Node
	// Known is what Learn has returned.
	Known []model.KnownOrder
}

// Boot is what tells whether an Order is older than this boot.
type Boot struct {
	// Since is the uptime before which nobody can have seen the node up.
	Since time.Duration
	// IsOwnReboot is set if the boot follows a reboot that the agent has run or answered.
	IsOwnReboot bool
	// IsFirstLook is set if this run of the agent has not read the Orders before.
	IsFirstLook bool
}

// TakeUp brings the ledger in line with the Orders, and returns the holds on those that may not begin yet.
func (o Orders) TakeUp() (holds []model.Hold) {
	for _, order := range slices.SortedStableFunc(slices.Values(o.Cluster.Orders), func(a, b model.Order) int { return a.Created.Compare(b.Created) }) {
		if order.Deleting {
			continue
		}
		if order.IsPlan {
			o.keep(order)
		} else {
			o.takeUpOnce(order)
		}
		scope := model.HoldScope{OrderUID: order.ID()}
		switch {
		case order.Suspend:
			holds = append(holds, model.Hold{HoldScope: scope, Cause: "it is suspended", Until: model.UntilResumed})
		case isUnlisted(order):
			holds = append(holds, model.Hold{HoldScope: scope, Cause: "listing its nodes", Until: model.UntilListed})
		case o.awaitsReports(order):
			holds = append(holds, model.Hold{HoldScope: scope, Cause: "reading whether the site has had it before", Until: model.UntilListed})
		case o.isEarly(order):
			holds = append(holds, model.Hold{HoldScope: scope, Cause: "its nodes join the queue one after another", Until: model.UntilListed})
		}
	}
	o.withdrawDeleted()
	return holds
}

func (o Orders) takeUpOnce(order model.Order) {
	if o.requestOf(order) == nil {
		o.recognise(order)
	}
	if r := o.requestOf(order); r != nil {
		o.follow(order, r)
	} else if o.isForThisNode(order) {
		o.accept(order)
	}
}

// asks returns what the Order asks of each node.
func asks(order model.Order) model.Request {
	asked := order.Request
	asked.ID = order.ID()
	asked.Origin = model.Origin{Source: order.Source(), List: model.OrderList, User: asked.User}
	return asked
}

// requestOf returns nil if the Order has not been taken up here.
func (o Orders) requestOf(order model.Order) *model.Request {
	return o.Ledger.Find(order.Source(), order.ID())
}

func (o Orders) entry(order model.Order) model.OrderEntry {
	return order.Status.Entry(o.Cluster.Self.Name)
}

// isForThisNode goes by the spec, since any agent can write the status. That only leaves out a node which has come to match later.
func (o Orders) isForThisNode(order model.Order) bool {
	return order.Problem == "" && order.Selects(o.Cluster.Self) && (isUnlisted(order) || o.entry(order).Node != "")
}

// recognise finds the request of an Order that has been made again with the same name and spec, as a backup
// tool does. An Order happens once, so that request stands for it, unless it was deleted before its end.
func (o Orders) recognise(order model.Order) {
	r := o.Ledger.Last(func(r model.Request) bool { return r.Source == order.Source() })
	asked := order.Request
	if r == nil || r.Kind != asked.Kind || r.Release() != asked.Release() || r.Overrides != asked.Overrides || r.Detail != phrase.Clip(asked.Detail) || !o.isForThisNode(order) {
		return
	}
	if r.Outcome.Reason == ds.ReasonWithdrawn || r.State == model.RequestPending || request.Unanswered(*r) {
		return
	}
	r.ID = order.UID
	r.List = model.FormerOrderList // follow takes it from there
	if r.State != model.RequestEnded {
		return
	}
	o.Queue.Announce(model.WarningEvent("RequestDropped", r.Source+": "+repeated))
	if r.Outcome.Code != ds.CodeFailed { // whose cause says more
		r.Outcome.Message = repeated
	}
}

const repeated = "this node has had the same order before, and does not run it twice; give it a new name to repeat it"

func (o Orders) accept(order model.Order) {
	asked := asks(order)
	entry := o.entry(order)
	_, givenUpLately := o.peersVerdict(order)
	wasOnlySlow := givenUpLately && !o.Boot.IsFirstLook
	if entry.State.Ended() && !wasOnlySlow { // it is only remembered
		o.Ledger.Remember(asked, entry)
		return
	}
	if request.HasDeadline(asked) {
		asked.Deadline = max(time.Second, asked.Deadline-max(0, o.ageOf(order)))
	}
	r := o.Ledger.Add(asked)
	switch traits := r.Kind.Traits(); {
	case o.hasExpired(order):
		o.Ledger.Close(r, ds.CodeDropped, "", expired)
	case traits.Operation == ds.Shutdown && o.isOlderThanBoot(order):
		o.Ledger.Close(r, ds.CodeDropped, "", request.StaleShutdown)
	case entry.State.Begun() && !traits.KeepsOut && !request.HasDeadline(*r): // it may have rebooted for it already
		o.Ledger.Close(r, ds.CodeFailed, ds.ReasonStateLost, "the agent has lost its record of it, and does not start it again")
		o.Ledger.HaltOrder(*r)
	default:
		o.follow(order, r)
	}
}

// follow ends a request that its Order no longer asks for.
func (o Orders) follow(order model.Order, r *model.Request) {
	isBack := r.List == model.FormerOrderList
	r.List = model.OrderList
	if isBack && r.Outcome.Code == ds.CodeFailed {
		o.Ledger.HaltOrder(*r)
	}
	entry := o.entry(order)
	// A shutdown reports its success ahead of time. A failure is a peer's, which has taken this agent for dead.
	isEarlySuccess := entry.State == model.OrderSucceeded && r.Kind.Traits().Operation == ds.Shutdown
	endedByOthers := entry.State.Ended() && entry.State != model.OrderFailed && !isEarlySuccess
	givenUp, lately := o.peersVerdict(order)
	switch rival := o.newerRival(order); {
	case !r.IsOpen() || r.State == model.RequestOnTrial || o.Ledger.IsBound(*r):
	case endedByOthers, givenUp && !lately:
		o.Ledger.Close(r, ds.Code(entry.State), entry.Reason, entry.Message)
		r.Outcome.Shown = givenUp
	case o.wasMissed(order, *r):
		o.Ledger.Close(r, ds.CodeDropped, "", missed)
	case entry.Node == "" && !isUnlisted(order):
		o.Ledger.Close(r, ds.CodeDropped, ds.ReasonWithdrawn, "its status does not list this node")
	case o.Boot.IsOwnReboot && o.hasExpired(order) && !request.Answered(*r): // the reboot has taken far longer than this host's clock says
		o.Ledger.Close(r, ds.CodeDropped, "", expired)
	case rival != "":
		o.Ledger.Close(r, ds.CodeCancelled, ds.ReasonReplaced, "the update to "+rival+" was ordered at the same time, and has taken its place")
	}
}

// together is how close two Orders must be for their times to say nothing of what was meant to come last.
const together = 5 * time.Second

// newerRival returns a higher version that has been ordered for this node together with this one, or "".
func (o Orders) newerRival(order model.Order) string {
	for _, other := range o.Cluster.Orders {
		isUpdate := order.Request.Kind == model.KindUpdate && other.Request.Kind == model.KindUpdate
		state := o.entry(other).State
		stands := !other.IsPlan && !other.Deleting && !other.Suspend && o.isForThisNode(other) && (!state.Ended() || state == model.OrderSucceeded)
		if isUpdate && stands && other.Created.Sub(order.Created).Abs() <= together && isHigher(other.Request.Version, order.Request.Version) {
			return other.Request.Version
		}
	}
	return ""
}

// isHigher compares versions as people do: 2.10 is above 2.9.
func isHigher(a, b string) bool {
	digits := regexp.MustCompile(`[0-9]+`)
	pad := func(number string) string { return strings.Repeat("0", max(0, 20-len(number))) + number }
	return digits.ReplaceAllStringFunc(a, pad) > digits.ReplaceAllStringFunc(b, pad)
}

// withdrawDeleted takes a plan that no longer asks this node for deleted. It also lifts the halts that have nothing left to hold.
func (o Orders) withdrawDeleted() {
	find := func(id string) int {
		return slices.IndexFunc(o.Cluster.Orders, func(order model.Order) bool { return order.ID() == id && !order.Deleting })
	}
	for _, r := range o.Ledger.Where(func(r model.Request) bool { return r.List == model.OrderList }) {
		if i := find(r.ID); i >= 0 && (!o.Cluster.Orders[i].IsPlan || o.obeys(o.Cluster.Orders[i])) {
			continue
		}
		isActivated := r.Kind == model.KindUpdate && r.Release() == o.Ledger.Activated
		if r.IsOpen() && (r.State == model.RequestOnTrial || o.Ledger.IsBound(*r) || isActivated) {
			continue
		}
		if r.IsOpen() {
			o.Ledger.CallBack(r, ds.ReasonWithdrawn)
		}
		r.List = model.FormerOrderList
		r.Outcome.Shown = r.Outcome.Shown && r.Kind == model.KindUpdate
	}
	o.Ledger.LiftHalts(func(h model.Hold) bool {
		i := find(h.OrderUID)
		return h.OrderUID != "" && (i < 0 || !o.Cluster.Orders[i].IsPlan && o.Cluster.Orders[i].Status.State.Ended())
	})
}

// ageOf goes by the clock that has stamped the Order, since this host's may be wrong.
func (o Orders) ageOf(order model.Order) time.Duration {
	return o.serverTime().Sub(order.Created)
}

// expiredAfter is how long after its deadline a node that is still on concludes that the mains are back.
const expiredAfter = time.Minute

const expired = "its deadline has long passed, so the node stays on"

func (o Orders) hasExpired(order model.Order) bool {
	deadline := order.Request.Deadline
	return deadline != 0 && o.ageOf(order) > deadline+expiredAfter
}

// resolution is how exactly the age of an Order is known.
const resolution = 2 * time.Second

// isOlderThanBoot gives the benefit of the doubt only to an Order that the agent has seen arrive.
func (o Orders) isOlderThanBoot(order model.Order) bool {
	age, sinceBoot := o.ageOf(order), o.Clock.Now().Up-o.Boot.Since
	switch {
	case o.Boot.IsOwnReboot && order.Request.Deadline != 0 && age >= -resolution: // the mains have failed while the node was down for that
		return false
	case o.Boot.IsFirstLook:
		return age < -resolution || age > sinceBoot-resolution // an age below nothing shows that the API server has lost its time with the power
	}
	return age > sinceBoot+resolution
}
