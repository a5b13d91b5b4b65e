package remote

import (
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// reportLag is longer than an agent's report can trail the agent.
const reportLag = 10 * time.Second

// Comeback follows a node back to work, after its request annotation has been set
// to cancel its requests or to end its maintenance. It does no I/O.
type Comeback struct {
	Before agentreport.Agent // as it was when the annotation was set
	Value  string            // of the annotation
	// NoWait ends it once the agent has taken the annotation.
	NoWait bool
}

// Judge says how far the node has come, as a Pending, Running, Succeeded or Failed entry.
// Only the time for which the API has answered counts as waited.
func (c Comeback) Judge(agents Agents, lease model.Lease, waited time.Duration) model.OrderEntry {
	name := c.Before.Node.Name
	entry := func(state model.OrderState, message string) model.OrderEntry {
		return model.OrderEntry{Node: name, State: state, Message: message}
	}
	agent, exists := agents.On(name)
	var report agentreport.Report // empty for an agent that is too old to report
	if agent.Report != nil {
		report = *agent.Report
	}
	taken := agent.Node.Annotations[model.RequestAnnotation] != c.Value
	cancelled := c.Value != model.GiveBackRequest
	inMaintenance := report.Purpose() == string(model.Maintenance)
	other, askedAgain := c.otherRequest(report)

	switch {
	case !exists:
		return entry(model.OrderSucceeded, "its Node has been deleted")
	case !taken && waited < TakeUpTimeout:
		return entry(model.OrderPending, "waiting for its agent")
	case !taken:
		return entry(model.OrderFailed, fmt.Sprintf("its agent has not answered within %s, and will do this when it next runs; %s", phrase.Duration(TakeUpTimeout), agent.Sentence))
	case c.NoWait:
		return entry(model.OrderSucceeded, "its agent has accepted")
	case cancelled && inMaintenance && (report.Phase == ds.Complete || waited > reportLag):
		return entry(model.OrderSucceeded, "it stays out for its maintenance, until zedkube maintenance end")
	case cancelled && (agent.Liveness == agentreport.Down || agent.Node.BootID != c.Before.Node.BootID) && c.Before.Node.CordonedByAgent():
		return entry(model.OrderFailed, "it was too late: the node has gone down")
	case !agent.Node.CordonedByAgent() && !lease.Turns[name].Held():
		return entry(model.OrderSucceeded, "it is at work")
	case !cancelled && inMaintenance && waited > TakeUpTimeout+reportLag:
		return entry(model.OrderFailed, "its agent has refused, as it does while the node goes down; kubectl describe node shows why")
	case askedAgain && !inMaintenance:
		return entry(model.OrderSucceeded, fmt.Sprintf("that is done, but %s has asked for a %s", other.Source, other.Operation))
	case agent.Liveness == agentreport.Dead && waited > deadTimeout:
		return entry(model.OrderFailed, agent.Sentence)
	case len(report.Blockers) > 0:
		return entry(model.OrderRunning, agentreport.Sentence(report.Blockers[0]))
	}
	return entry(model.OrderRunning, "it is going back to work")
}

// otherRequest finds a request that the annotation does not end, and that may keep the node out.
func (c Comeback) otherRequest(report agentreport.Report) (request ds.Request, found bool) {
	for _, r := range report.Requests {
		isOld := c.Before.Report != nil && slices.ContainsFunc(c.Before.Report.Requests, func(old ds.Request) bool {
			return old.Source == r.Source && old.RequestedAt.Equal(r.RequestedAt)
		})
		if c.Value == model.GiveBackRequest || !isOld {
			return r, true
		}
	}
	return ds.Request{}, false
}
