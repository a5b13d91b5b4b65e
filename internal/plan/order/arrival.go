package order

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// noteNew begins a run for an Order that is for this node, and has none.
func (o Orders) noteNew(order model.Order, firstLook bool) {
	entry := order.Status.Entry(o.Cluster.Self.Name)
	isListed := entry.Node != "" && !entry.State.Ended()
	willBeListed := isUnlisted(order) && order.Selects(o.Cluster.Self)
	if o.runOf(order) != nil || order.Deleting || order.Problem != "" || !isListed && !willBeListed {
		return
	}
	run := model.OrderRun{UID: order.UID, Request: requestOf(order), StartedAt: wholeSeconds(o.Clock.Now().Wall)}
	wasBegun := entry.State == model.OrderRunning || entry.State == model.OrderDrained
	switch {
	case run.Request.Operation == ds.Shutdown && firstLook && o.isStale(order):
		run.Outcome = model.OrderDropped
		run.Message = request.StaleShutdown
		o.Queue.Announce(model.WarningEvent("RequestDropped", "NodeOperation "+order.Name+": "+run.Message))
	case wasBegun && run.Request.Purpose == "": // it may have rebooted for it already
		o.fail(&run, "the agent has lost its record of it, as in a rollback to an older agent, and does not start it again")
	case request.HasDeadline(run.Request):
		run.Request.Deadline = o.timeLeft(order, firstLook)
	}
	o.Record.Orders = append(o.Record.Orders, run)
}

const (
	// clockSlack is how far this node's clock may be from the API server's without a doubt arising.
	clockSlack = time.Minute
	// justBooted is how long after a boot the clock may not have been set yet.
	justBooted = 10 * time.Minute
	// longestDelivery is how long an Order can take to reach an agent that is watching.
	longestDelivery = 15 * time.Second
)

// isStale reports whether a shutdown that the agent finds at its start is no longer meant.
func (o Orders) isStale(order model.Order) bool {
	now := o.Clock.Now()
	sinceBoot := now.Up
	if len(o.Record.EarlierBoots) > 0 {
		sinceBoot -= o.Record.FirstSeenUptime
	}
	age := now.Wall.Sub(order.Created)
	if deadline := order.Request.Deadline; deadline != 0 {
		if age > deadline+clockSlack { // the battery has been outlasted, so the mains are back
			return true
		}
		// The site has lost its mains while this node was in a reboot of the agent's own.
		if op := o.Record.Op; op != nil && op.Booted && op.ActionUptime != 0 && op.Kind != ds.Shutdown {
			return false
		}
	}
	clockIsBehind := age < -clockSlack && sinceBoot < justBooted
	return age > sinceBoot || clockIsBehind
}

// timeLeft is the rest of an Order's deadline, which runs from its creation. A
// clock that is ahead must not take away the time for stopping the VMs.
func (o Orders) timeLeft(order model.Order, firstLook bool) time.Duration {
	age := max(0, o.Clock.Now().Wall.Sub(order.Created))
	if !firstLook {
		age = min(age, longestDelivery)
	}
	return max(time.Second, order.Request.Deadline-age)
}

// wholeSeconds is a time as the API server stores it.
func wholeSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
