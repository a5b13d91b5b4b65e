package site

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/order"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// RetriedOrder shows a Follower an order as far as a retry bears on it. It does no I/O.
type RetriedOrder struct {
	Plan   RetryPlan
	Before model.Order // as it was when the retry was planned

	// led is when the order was last seen with a node that the halted ones may be waiting for.
	led time.Time
}

// View leaves out the nodes that the retry does not move. It shows a halted node as waiting until its halt should have gone.
func (r *RetriedOrder) View(o Observation) Observation {
	released := r.Plan.Released(r.Before)
	entries := slices.DeleteFunc(slices.Clone(o.Order.Status.Entries), func(e model.OrderEntry) bool {
		before := r.Before.Status.Entry(e.Node).State
		isTried := slices.ContainsFunc(r.Plan.Tried, func(t NodeRetry) bool { return t.Node == e.Node && t.OrderName() == r.Before.Name })
		staysEnded := before.Ended() && before != model.OrderSucceeded && !isTried
		staysHalted := len(r.Plan.Staying) > 0 && len(released) == 0 && e.State == model.OrderHalted && !isTried
		return staysEnded || staysHalted
	})
	for i, entry := range entries {
		// The watch shows the order from before the retry until it has read it.
		if entry.State == model.OrderFailed && r.Before.Status.Entry(entry.Node) == entry {
			entries[i] = model.OrderEntry{Node: entry.Node, State: model.OrderWaiting}
		}
	}
	if r.led.IsZero() || o.Outage != "" || anyEntry(entries, inState(model.OrderWaiting, model.OrderRunning)) {
		r.led = o.At
	}
	isOnItsWay := o.At.Sub(r.led) < TakeUpTimeout && !anyEntry(entries, inState(model.OrderFailed))
	o.Order.Nodes = nil
	for i, entry := range entries {
		o.Order.Nodes = append(o.Order.Nodes, entry.Node)
		if entry.State == model.OrderHalted && isOnItsWay {
			entries[i] = model.OrderEntry{Node: entry.Node, State: model.OrderWaiting, Message: "it follows the retry", StartedAt: entry.StartedAt}
		}
	}
	o.Order.Status.Entries = entries
	o.Order.Status = o.Order.Status.Summed()
	return o
}

// Retried follows one request, after its node's request annotation has been set to retry it. It does no I/O.
type Retried struct {
	NodeRetry
	Before model.Agent // as it was when the retry was planned
	// NoWait ends it once the agent has made the request again. So does a NodeOperation, which a Follower takes over.
	NoWait bool

	dead deadAgents
}

// Observe says how far the request has come, as a Pending, Running, Succeeded or Failed entry.
// Only the time for which the API has answered counts as waited.
func (r *Retried) Observe(agents Agents, orders []model.Order, waited time.Duration) model.OrderEntry {
	r.dead = r.dead.update(agents, waited)
	agent, exists := agents.On(r.Node)
	isAnswered := agent.Node.Annotations[model.RequestAnnotation] != model.RetryRequest
	switch {
	case !exists:
		return r.entry(model.OrderFailed, "its Node has been deleted")
	case isAnswered && r.hasBegunAgain(agent, orders):
	case waited < TakeUpTimeout:
		return r.entry(model.OrderPending, "waiting for its agent")
	case isAnswered:
		return r.entry(model.OrderFailed, "its agent has not tried it again; zedkube retry on that node says why")
	default:
		return r.entry(model.OrderFailed, fmt.Sprintf("its agent has not answered within %s; %s", phrase.Duration(TakeUpTimeout), agent.Sentence))
	}
	switch {
	case r.NoWait || r.OrderName() != "":
		return r.entry(model.OrderSucceeded, "its agent has accepted")
	case r.dead.staysDead(r.Node, waited):
		return r.entry(model.OrderFailed, agent.Sentence)
	}
	return r.judge(*agent.Report)
}

func (r *Retried) entry(state model.OrderState, message string) model.OrderEntry {
	return model.OrderEntry{Node: r.Node, State: state, Message: message}
}

func (r *Retried) hasBegunAgain(agent model.Agent, orders []model.Order) bool {
	if r.OrderName() == "" || r.Stalled {
		return agent.Report != nil && !slices.ContainsFunc(agent.Report.Retries, r.IsSameTry)
	}
	return !slices.ContainsFunc(orders, func(o model.Order) bool {
		return o.Name == r.OrderName() && order.TryOf(o.Status.Entry(r.Node)) == r.Try
	})
}

// IsSameTry reports whether the other is the very failure or stall that is retried.
func (r NodeRetry) IsSameTry(other ds.Retry) bool {
	return other.Source == r.Source && other.Try == r.Try
}

// HasFailedAgain reports whether the list has a new failure of the request.
func (r NodeRetry) HasFailedAgain(retries []ds.Retry) bool {
	return slices.ContainsFunc(retries, func(other ds.Retry) bool { return other.Source == r.Source && !other.Stalled && other.Try != r.Try })
}

func (r *Retried) judge(report model.Report) model.OrderEntry {
	isIt := func(request ds.Request) bool { return request.Source == r.Source }
	stands := slices.ContainsFunc(report.Requests, isIt)
	last := slices.IndexFunc(report.History, func(s model.Summary) bool { return slices.ContainsFunc(s.Requests, isIt) && !r.wasKnown(s) })
	hasEnded := !stands && report.Operation == ""
	switch {
	case r.HasFailedAgain(report.Retries) && report.Failure != nil:
		return r.entry(model.OrderFailed, report.Failure.Message)
	case stands && report.Phase == ds.Complete && r.Operation == ds.Drain:
		return r.entry(model.OrderSucceeded, "it is drained")
	case stands && report.Phase == ds.Complete && r.Operation == ds.Shutdown:
		return r.entry(model.OrderSucceeded, "it is drained, and its shutdown goes ahead")
	case !hasEnded && len(report.Blockers) > 0:
		return r.entry(model.OrderRunning, model.Sentence(report.Blockers[0]))
	case !hasEnded:
		return r.entry(model.OrderRunning, string(report.Phase))
	case last >= 0 && report.History[last].Outcome == model.Succeeded:
		return r.entry(model.OrderSucceeded, "it is back at work")
	case last >= 0:
		return r.entry(model.OrderFailed, cmp.Or(report.History[last].Message, "it has been cancelled"))
	case r.Operation == ds.Update && report.Update == ds.UpdateConfirmed:
		return r.entry(model.OrderSucceeded, "it runs version "+r.Version)
	case r.Operation == ds.Update && report.Update == ds.UpdateStaged:
		return r.entry(model.OrderSucceeded, r.Version+" is staged, and waits to be activated")
	case len(report.Blockers) > 0:
		return r.entry(model.OrderFailed, model.Sentence(report.Blockers[0]))
	}
	return r.entry(model.OrderFailed, "it has been cancelled")
}

func (r *Retried) wasKnown(s model.Summary) bool {
	return r.Before.Report != nil && slices.ContainsFunc(r.Before.Report.History, func(old model.Summary) bool { return old.ID == s.ID })
}
