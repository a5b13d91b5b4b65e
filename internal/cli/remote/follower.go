package remote

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// TakeUpTimeout is how long an agent has to notice an order or an annotation.
	TakeUpTimeout = 30 * time.Second
	// deadTimeout outlasts an upgrade of the agent, and the wait for its next heartbeat after an outage.
	deadTimeout = 90 * time.Second
	// haltTimeout is how long the other agents get to say what a failure means for their nodes.
	haltTimeout = 3 * time.Second
	// siteOffTimeout is the outage after which a shutdown is taken to have ended the API.
	siteOffTimeout = 15 * time.Second
)

// Result is how following an order has ended.
type Result int

// The results.
const (
	Undecided Result = iota
	Accepted         // every agent has recorded it, and the command does not wait
	Succeeded        // every node has succeeded, or is drained
	Failed           // some node will not succeed
	Deleted
	// Unconfirmed is a shutdown whose nodes have not all reported powering off, and no longer can.
	Unconfirmed
)

// Verdict is what a command must do after an Observation.
type Verdict struct {
	Result Result
	// Abandon has the entries that no agent will carry out, with the cause. The command marks them Failed.
	Abandon map[model.OrderEntry]string
}

// Follower decides when a command has followed its order long enough. It does no I/O.
type Follower struct {
	// NoWait ends it once no entry is Pending.
	NoWait bool

	began time.Time
	last  Observation
	// online is the time for which the API has answered. An agent is not blamed for the rest.
	online time.Duration
	outage time.Duration // so far, of the present one
	// These are values of online.
	deadSince   map[string]time.Duration
	failedSince *time.Duration
}

// Observe takes the observations in their order.
func (f *Follower) Observe(o Observation) Verdict {
	f.advance(o)
	entries := Entries(o.Order, nil)
	switch {
	case len(entries) > 0 && !anyEntry(entries, func(e model.OrderEntry) bool { return !hasArrived(e) }):
		return Verdict{Result: Succeeded}
	case o.Deleted:
		return Verdict{Result: Deleted}
	case o.Order.Request.Deadline > 0:
		return Verdict{Result: f.judgeDeadline(o, entries)}
	case o.Order.Request.Operation == ds.Shutdown && f.outage >= siteOffTimeout && anyEntry(entries, inState(model.OrderRunning, model.OrderSucceeded)):
		return Verdict{Result: Unconfirmed}
	case o.Outage != "":
		return Verdict{}
	}
	if abandon := f.abandoned(o, entries); len(abandon) > 0 {
		return Verdict{Abandon: abandon}
	}
	return Verdict{Result: f.judge(o.Order.Status.State, entries)}
}

func (f *Follower) advance(o Observation) {
	if f.began.IsZero() {
		f.began = o.At
		f.last = o
	}
	passed := o.At.Sub(f.last.At)
	switch {
	case o.Outage == "" && f.last.Outage == "":
		f.online += passed
	case o.Outage != "" && f.last.Outage != "":
		f.outage += passed
	default:
		f.outage = 0
	}
	f.last = o

	deadSince := map[string]time.Duration{}
	for _, agent := range o.Agents {
		if agent.Liveness != agentreport.Dead || o.Outage != "" {
			continue
		}
		since, known := f.deadSince[agent.Node.Name]
		if !known {
			since = f.online
		}
		deadSince[agent.Node.Name] = since
	}
	f.deadSince = deadSince
}

func (f *Follower) abandoned(o Observation, entries []model.OrderEntry) map[model.OrderEntry]string {
	abandon := map[model.OrderEntry]string{}
	for _, entry := range entries {
		agent, _ := o.Agents.On(entry.Node)
		since, isDead := f.deadSince[entry.Node]
		switch {
		case entry.State == model.OrderPending && f.online >= TakeUpTimeout:
			abandon[entry] = fmt.Sprintf("no agent has taken the order up within %s; %s", phrase.Duration(TakeUpTimeout), WhySilent(agent))
		case inState(model.OrderWaiting, model.OrderRunning)(entry) && isDead && f.online-since >= deadTimeout:
			abandon[entry] = agent.Sentence
		}
	}
	return abandon
}

// WhySilent explains an agent that does not answer an order.
func WhySilent(agent agentreport.Agent) string {
	if agent.Liveness != agentreport.Alive {
		return cmp.Or(agent.Sentence, "its Node is gone")
	}
	return fmt.Sprintf("the agent on %s (version %s) has died since its last report, or its role does not cover NodeOperations; zedkube doctor on that node tells which",
		agent.Node.Name, agent.Report.Version)
}

func (f *Follower) judge(state model.OrderState, entries []model.OrderEntry) Result {
	hasFailed := state == model.OrderFailed || anyEntry(entries, inState(model.OrderFailed, model.OrderHalted))
	pending := anyEntry(entries, inState(model.OrderPending))
	switch {
	case !anyEntry(entries, func(e model.OrderEntry) bool { return isOpen(e) && !hasArrived(e) }):
		return Failed // all have ended, and not all well
	case pending:
		return Undecided // or an agent that returns much later would carry it out
	case !hasFailed && f.NoWait:
		return Accepted
	case !hasFailed, anyEntry(entries, inState(model.OrderRunning)) && !f.NoWait:
		f.failedSince = nil
		return Undecided
	}
	if f.failedSince == nil {
		f.failedSince = new(f.online)
	}
	if anyEntry(entries, inState(model.OrderWaiting)) && f.online-*f.failedSince < haltTimeout {
		return Undecided
	}
	return Failed
}

// judgeDeadline waits for no node whose agent does not answer, and blames none: the battery decides.
func (f *Follower) judgeDeadline(o Observation, entries []model.OrderEntry) Result {
	late := o.At.Sub(f.began) >= o.Order.Request.Deadline
	takenUp := anyEntry(entries, func(e model.OrderEntry) bool { return e.State != model.OrderPending })
	awaited := func(e model.OrderEntry) bool {
		agent, _ := o.Agents.On(e.Node)
		if e.State == model.OrderPending {
			return f.online < TakeUpTimeout && (agent.Liveness == agentreport.Alive || !takenUp)
		}
		return isOpen(e) && agent.Liveness != agentreport.Dead
	}
	switch {
	case anyEntry(entries, awaited) && !late && f.outage < siteOffTimeout:
		return Undecided
	case !takenUp || anyEntry(entries, inState(model.OrderFailed, model.OrderCancelled, model.OrderDropped)):
		return Failed
	}
	return Unconfirmed
}

// hasArrived reports whether the node is where the order wants it.
func hasArrived(e model.OrderEntry) bool {
	return e.State == model.OrderSucceeded || e.State == model.OrderDrained
}

func inState(states ...model.OrderState) func(model.OrderEntry) bool {
	return func(e model.OrderEntry) bool { return slices.Contains(states, e.State) }
}

func anyEntry(entries []model.OrderEntry, test func(model.OrderEntry) bool) bool {
	return slices.ContainsFunc(entries, test)
}
