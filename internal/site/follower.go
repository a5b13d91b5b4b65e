package site

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// TakeUpTimeout is how long an agent has to notice an order or an annotation.
	TakeUpTimeout = 30 * time.Second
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

// Decision is what a command must do after an Observation.
type Decision struct {
	Result Result
	// Abandon has the entries that no agent will carry out, with the cause as their Message. The command marks them Failed.
	Abandon []model.OrderEntry
}

// Follower decides when a command has followed its order long enough. It does no I/O.
type Follower struct {
	// NoWait ends it once no entry is Pending.
	NoWait bool

	began time.Time
	last  Observation
	// online is the time for which the API has answered. An agent is not blamed for the rest.
	online time.Duration
	// lastTakeUp is online when an agent last took the order up. On a large site they take their turns at writing that.
	lastTakeUp time.Duration
	outage     time.Duration // so far, of the present one
	dead       deadAgents
	// failing is for how long a failure has been known with no node under way.
	failing time.Duration
}

// Observe takes the observations in their order.
func (f *Follower) Observe(o Observation) Decision {
	f.advance(o)
	entries := Entries(o.Order, nil)
	switch {
	case len(entries) > 0 && everyEntry(entries, hasArrived):
		return Decision{Result: Succeeded}
	case o.Deleted:
		return Decision{Result: Deleted}
	case o.Order.Request.Deadline > 0:
		return Decision{Result: f.judgeDeadline(o, entries)}
	case o.Order.Request.Operation == ds.Shutdown && f.outage >= siteOffTimeout && anyEntry(entries, inState(model.OrderRunning, model.OrderSucceeded)):
		return Decision{Result: Unconfirmed}
	case o.Outage != "":
		return Decision{}
	}
	if abandon := f.abandoned(o, entries); len(abandon) > 0 {
		return Decision{Abandon: abandon}
	}
	return Decision{Result: f.judge(entries)}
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
	if countPending(o.Order) < countPending(f.last.Order) {
		f.lastTakeUp = f.online
	}
	if entries := Entries(o.Order, nil); hasFailure(entries) && !f.awaitsRunning(entries) {
		f.failing += passed
	} else {
		f.failing = 0
	}
	if o.Outage == "" {
		f.dead = f.dead.update(o.Agents, f.online)
	} else {
		f.dead = nil
	}
	f.last = o
}

func countPending(order model.Order) (count int) {
	for _, entry := range Entries(order, nil) {
		if entry.State == model.OrderPending {
			count++
		}
	}
	return count
}

func (f *Follower) abandoned(o Observation, entries []model.OrderEntry) (abandon []model.OrderEntry) {
	for _, entry := range entries {
		agent, _ := o.Agents.On(entry.Node)
		switch {
		case entry.State == model.OrderPending && f.online-f.lastTakeUp >= TakeUpTimeout:
			entry.Message = fmt.Sprintf("no agent has taken the order up within %s; %s", phrase.Duration(TakeUpTimeout), WhySilent(agent))
			abandon = append(abandon, entry)
		case inState(model.OrderWaiting, model.OrderRunning)(entry) && f.dead.staysDead(entry.Node, f.online):
			entry.Message = agent.Sentence
			abandon = append(abandon, entry)
		}
	}
	return abandon
}

// WhySilent explains an agent that does not answer an order.
func WhySilent(agent model.Agent) string {
	if agent.Liveness != model.AgentAlive {
		return cmp.Or(agent.Sentence, "its Node is gone")
	}
	return fmt.Sprintf("the agent on %s (version %s) has died since its last report, or its role does not cover NodeOperations; zedkube doctor on that node tells which",
		agent.Node.Name, agent.Report.Version)
}

// judge is for an order in which some node has not arrived.
func (f *Follower) judge(entries []model.OrderEntry) Result {
	if everyEntry(entries, isSettled) {
		return Failed
	}
	// The command stays until it has abandoned such an entry, or an agent that returns much later would carry it out.
	if anyEntry(entries, inState(model.OrderPending)) {
		return Undecided
	}
	if hasFailure(entries) {
		return f.judgeFailure(entries)
	}
	if f.NoWait {
		return Accepted
	}
	return Undecided
}

// judgeFailure waits until it can be said what the failure means for the other nodes.
func (f *Follower) judgeFailure(entries []model.OrderEntry) Result {
	mayStillHalt := anyEntry(entries, inState(model.OrderWaiting)) && f.failing < haltTimeout
	if mayStillHalt || f.awaitsRunning(entries) {
		return Undecided
	}
	return Failed
}

func (f *Follower) awaitsRunning(entries []model.OrderEntry) bool {
	return !f.NoWait && anyEntry(entries, inState(model.OrderRunning))
}

func hasFailure(entries []model.OrderEntry) bool {
	return anyEntry(entries, inState(model.OrderFailed, model.OrderHalted))
}

// isSettled reports whether the node will come no further by itself.
func isSettled(e model.OrderEntry) bool { return e.State.Ended() || e.State == model.OrderDrained }

// judgeDeadline waits for no node whose agent does not answer, and blames none: the battery decides.
func (f *Follower) judgeDeadline(o Observation, entries []model.OrderEntry) Result {
	late := o.At.Sub(f.began) >= o.Order.Request.Deadline
	takenUp := anyEntry(entries, func(e model.OrderEntry) bool { return e.State != model.OrderPending })
	awaited := func(e model.OrderEntry) bool {
		agent, _ := o.Agents.On(e.Node)
		if e.State == model.OrderPending {
			return f.online < TakeUpTimeout && (agent.Liveness == model.AgentAlive || !takenUp)
		}
		return isOpen(e) && agent.Liveness != model.AgentDead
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

func everyEntry(entries []model.OrderEntry, test func(model.OrderEntry) bool) bool {
	for _, entry := range entries {
		if !test(entry) {
			return false
		}
	}
	return true
}
