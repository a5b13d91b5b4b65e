package site

import (
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// reportLag is longer than an agent's report can trail the agent.
const reportLag = 10 * time.Second

// Return follows a node back to work, after its request annotation has been set
// to cancel its requests or to end its maintenance. It does no I/O.
type Return struct {
	Before model.Agent // as it was when the annotation was set
	Value  string      // of the annotation
	// NoWait ends it once the agent has accepted.
	NoWait bool

	dead       deadAgents
	unanswered time.Duration // the wait at which the annotation was last seen
}

// Observe says how far the node has come, as a Pending, Running, Succeeded or Failed entry.
// Only the time for which the API has answered counts as waited.
func (r *Return) Observe(agents Agents, lease model.Lease, waited time.Duration) model.OrderEntry {
	r.dead = r.dead.update(agents, waited)
	agent, exists := agents.On(r.Before.Node.Name)
	switch {
	case !exists:
		return r.entry(model.OrderSucceeded, "its Node has been deleted")
	case agent.Node.Annotations[model.RequestAnnotation] == r.Value:
		r.unanswered = waited
		return r.judgeUnanswered(agent, waited)
	}
	now := nodeState{Agent: agent, hasTurn: lease.Turns[agent.Node.Name].Held(), waited: waited}
	if agent.Report != nil {
		now.report = *agent.Report
	}
	// An agent also takes an annotation that it refuses, so only the request's end shows that it has accepted.
	switch {
	case r.Value == model.CancelRequest && r.hasGoneDown(now):
		return r.entry(model.OrderFailed, "it was too late: the node has gone down")
	case r.stillStands(now):
		return r.judgeStanding(waited)
	case r.NoWait:
		return r.entry(model.OrderSucceeded, "its agent has accepted")
	case r.Value == model.GiveBackRequest:
		return r.judgeWayBack(now, slices.DeleteFunc(slices.Clone(now.report.Requests), r.ends))
	}
	return r.judgeCancel(now)
}

// nodeState is a node whose agent has taken the annotation.
type nodeState struct {
	model.Agent
	report  model.Report // empty for an agent that is too old to report
	hasTurn bool
	waited  time.Duration
}

func (n nodeState) isReleased() bool    { return !n.Node.CordonedByAgent() && !n.hasTurn }
func (n nodeState) inMaintenance() bool { return n.report.Purpose() == string(model.Maintenance) }

// stillStands goes first by the status annotation, which the agent writes as it takes the request annotation. Its report comes later.
func (r *Return) stillStands(n nodeState) bool {
	operation, phase, _ := n.Node.Status()
	if slices.Contains([]ds.Phase{"", ds.BackingOut, ds.Recovering}, phase) {
		return false
	}
	goesDown := phase == ds.Complete && slices.Contains([]ds.Operation{ds.Reboot, ds.Shutdown, ds.Update}, operation)
	return r.Value == model.CancelRequest && goesDown || slices.ContainsFunc(n.report.Requests, r.ends)
}

// ends reports whether the annotation is meant to end the request.
func (r *Return) ends(request ds.Request) bool {
	if r.Value == model.GiveBackRequest {
		return request.Purpose == string(model.Maintenance)
	}
	return request.Purpose == "" && r.wasKnown(request)
}

// hasGoneDown is tested before being at work is, which a node that has rebooted is too. One in maintenance may be down for its repair.
func (r *Return) hasGoneDown(n nodeState) bool {
	isOrWasDown := n.Liveness == model.AgentDown || n.Node.BootID != r.Before.Node.BootID
	return isOrWasDown && r.Before.Node.CordonedByAgent() && !n.inMaintenance()
}

func (r *Return) entry(state model.OrderState, message string) model.OrderEntry {
	return model.OrderEntry{Node: r.Before.Node.Name, State: state, Message: message}
}

func (r *Return) judgeUnanswered(agent model.Agent, waited time.Duration) model.OrderEntry {
	if waited < TakeUpTimeout {
		return r.entry(model.OrderPending, "waiting for its agent")
	}
	return r.entry(model.OrderFailed, fmt.Sprintf("its agent has not answered within %s, and will do this when it next runs; %s", phrase.Duration(TakeUpTimeout), agent.Sentence))
}

func (r *Return) judgeStanding(waited time.Duration) model.OrderEntry {
	if waited-r.unanswered <= reportLag {
		return r.entry(model.OrderPending, "waiting for its agent")
	}
	return r.entry(model.OrderFailed, "its agent has refused, as it does once it is too late; kubectl describe node shows why")
}

func (r *Return) judgeCancel(n nodeState) model.OrderEntry {
	// A maintenance is cancelled only if the node was not yet drained, and the report may not show that yet.
	if n.inMaintenance() && (n.report.Phase == ds.Complete || n.waited > reportLag) {
		return r.entry(model.OrderSucceeded, "it stays out for its maintenance, until zedkube maintenance end")
	}
	return r.judgeWayBack(n, slices.DeleteFunc(slices.Clone(n.report.Requests), r.wasKnown))
}

func (r *Return) wasKnown(request ds.Request) bool {
	return r.Before.Report != nil && slices.ContainsFunc(r.Before.Report.Requests, func(old ds.Request) bool {
		return old.Source == request.Source && old.RequestedAt.Equal(request.RequestedAt)
	})
}

// judgeWayBack waits for the node to be at work, unless other requests may keep it out.
func (r *Return) judgeWayBack(n nodeState, others []ds.Request) model.OrderEntry {
	switch {
	case n.isReleased():
		return r.entry(model.OrderSucceeded, r.describeReturn(n))
	case len(others) > 0 && r.hadNothingToEnd():
		return r.entry(model.OrderSucceeded, fmt.Sprintf("%s; %s has asked for a %s", r.unchanged(), others[0].Source, others[0].Operation))
	case len(others) > 0:
		return r.entry(model.OrderSucceeded, fmt.Sprintf("that is done, but %s has asked for a %s", others[0].Source, others[0].Operation))
	case r.dead.staysDead(n.Node.Name, n.waited):
		return r.entry(model.OrderFailed, n.Sentence)
	case len(n.report.Blockers) > 0:
		return r.entry(model.OrderRunning, model.Sentence(n.report.Blockers[0]))
	}
	return r.entry(model.OrderRunning, "it is going back to work")
}

// describeReturn is for a node that zedkube has let go of, which another's cordon may still keep from work.
func (r *Return) describeReturn(n nodeState) string {
	state := "it is at work"
	switch {
	case n.Node.Unschedulable && isRetired(n.Agent):
		state = "it is retired, and stays cordoned"
	case n.Node.Unschedulable:
		state = "it stays cordoned, by someone else; kubectl uncordon lifts that"
	case n.report.Phase == ds.OnTrial || n.report.Phase == ds.RollingBack:
		state = "its update's trial or rollback goes on, so it may still reboot"
	case !n.Node.Ready:
		state = "it is not Ready"
	}
	if r.hadNothingToEnd() {
		return r.unchanged() + "; " + state
	}
	return state
}

// hadNothingToEnd reports whether the node was known to have nothing that the annotation ends.
func (r *Return) hadNothingToEnd() bool {
	report := r.Before.Report
	if report == nil {
		return false
	}
	// The report may trail the Node's status annotation.
	operation, _, _ := r.Before.Node.Status()
	if r.Value == model.GiveBackRequest {
		return report.Purpose() == "" && operation != ds.Drain
	}
	return operation == "" && !r.Before.Node.CordonedByAgent() && len(report.Requests) == 0 && report.Failure == nil
}

func (r *Return) unchanged() string {
	if r.Value == model.GiveBackRequest {
		return "it was not in maintenance, so nothing has changed"
	}
	return "it had nothing to cancel, so nothing has changed"
}
