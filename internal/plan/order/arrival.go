package order

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// isNew reports whether the Order asks something of this node, and has no run.
func (o Orders) isNew(order model.Order) bool {
	if o.runOf(order) != nil || order.Deleting || order.Problem != "" {
		return false
	}
	if isUnlisted(order) {
		return order.Selects(o.Cluster.Self)
	}
	entry := order.Status.Entry(o.Cluster.Self.Name)
	return entry.Node != "" && !entry.State.Ended()
}

func (o Orders) newRun(order model.Order, firstLook bool) model.OrderRun {
	run := model.OrderRun{UID: order.UID, Request: requestOf(order), StartedAt: wholeSeconds(o.Clock.Now().Wall)}
	wasBegun := order.Status.Entry(o.Cluster.Self.Name).State.Begun()
	switch {
	case run.Request.Operation == ds.Shutdown && o.hasExpired(order):
		o.drop(&run, expired)
	case run.Request.Operation == ds.Shutdown && firstLook && o.isOlderThanBoot(order):
		o.drop(&run, request.StaleShutdown)
	case request.HasDeadline(run.Request):
		run.Request.Deadline = max(time.Second, order.Request.Deadline-max(0, o.ageOf(order)))
	case wasBegun && run.Request.Purpose == "": // it may have rebooted for it already
		o.fail(&run, "the agent has lost its record of it, as in a rollback to an older agent, and does not start it again")
	default:
		run.Begun = wasBegun
	}
	return run
}

// ageOf goes by the clock that has stamped the Order, since this host's may be wrong.
func (o Orders) ageOf(order model.Order) time.Duration {
	now := o.Cluster.ServerTime
	if now.IsZero() {
		now = o.Clock.Now().Wall
	}
	return now.Sub(order.Created)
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

func (o Orders) isOlderThanBoot(order model.Order) bool {
	age := o.ageOf(order)
	if age < -resolution { // the API server has lost its time with the power
		return true
	}
	if o.Record.OwnReboot && order.Request.Deadline != 0 { // the mains have failed while the node was down for that
		return false
	}
	sinceBoot := o.Clock.Now().Up
	if len(o.Record.EarlierBoots) > 0 { // nobody can have seen the node come up before its agent had started
		sinceBoot -= o.Record.FirstSeenUptime
	}
	return age > sinceBoot-resolution
}

// wholeSeconds is a time as the API server stores it.
func wholeSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
