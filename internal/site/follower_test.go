package site

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	pending   = model.OrderPending
	waiting   = model.OrderWaiting
	running   = model.OrderRunning
	halted    = model.OrderHalted
	drained   = model.OrderDrained
	succeeded = model.OrderSucceeded
	failed    = model.OrderFailed
)

// following feeds a Follower an observation each second, of an order for n1 and n2.
type following struct {
	Follower
	Observation
}

func follow(request model.Request) *following {
	f := &following{Observation: Observation{At: time.Unix(1, 0), Order: model.Order{Request: request, Nodes: []string{"n1", "n2"}}}}
	for _, name := range f.Order.Nodes {
		f.Agents = append(f.Agents, model.Agent{Node: model.Node{Name: name}, Liveness: model.AgentAlive, Report: &model.Report{Version: "1.2"}})
	}
	return f
}

func (f *following) set(states ...model.OrderState) {
	f.Order.Status.Entries = nil
	for i, state := range states {
		f.Order.Status.Entries = append(f.Order.Status.Entries, model.OrderEntry{Node: fmt.Sprint("n", i+1), State: state})
	}
}

// pass returns the first decision within the period that asks for something.
func (f *following) pass(period time.Duration) Decision {
	for end := f.At.Add(period); f.At.Before(end); f.At = f.At.Add(time.Second) {
		if decision := f.Observe(f.Observation); decision.Result != Undecided || len(decision.Abandon) > 0 {
			return decision
		}
	}
	return Decision{}
}

func TestWhenARollIsOver(t *testing.T) {
	for _, c := range []struct {
		states       [2]model.OrderState
		want, noWait Result
	}{
		{[2]model.OrderState{succeeded, succeeded}, Succeeded, Succeeded},
		{[2]model.OrderState{drained, drained}, Succeeded, Succeeded},
		{[2]model.OrderState{succeeded, running}, Undecided, Accepted},
		{[2]model.OrderState{drained, waiting}, Undecided, Accepted},
		{[2]model.OrderState{model.OrderSuspended, model.OrderSuspended}, Undecided, Accepted},
		{[2]model.OrderState{running, pending}, Undecided, Undecided},
		{[2]model.OrderState{failed, pending}, Undecided, Undecided},
		{[2]model.OrderState{failed, running}, Undecided, Failed},
		{[2]model.OrderState{failed, halted}, Failed, Failed},
		{[2]model.OrderState{failed, waiting}, Failed, Failed},
		{[2]model.OrderState{halted, halted}, Failed, Failed},
		{[2]model.OrderState{model.OrderCancelled, running}, Undecided, Accepted},
		{[2]model.OrderState{model.OrderCancelled, succeeded}, Failed, Failed},
		{[2]model.OrderState{model.OrderDropped, drained}, Failed, Failed},
		{[2]model.OrderState{"Hovering", succeeded}, Undecided, Accepted},
	} {
		for noWait, want := range map[bool]Result{false: c.want, true: c.noWait} {
			f := follow(model.Request{Operation: ds.Reboot})
			f.NoWait = noWait
			f.set(c.states[:]...)
			assert.Equal(t, Decision{Result: want}, f.pass(20*time.Second), "%v, no wait: %v", c.states, noWait)
		}
	}
}

func TestAnOutageIsNotHeldAgainstAnAgent(t *testing.T) {
	f := follow(model.Request{Operation: ds.Reboot})
	f.set(running, pending)
	require.Zero(t, f.pass(20*time.Second))
	f.Outage = "connection refused"
	require.Zero(t, f.pass(time.Hour))
	f.Outage = ""
	require.Zero(t, f.pass(10*time.Second))
	abandon := f.pass(2 * time.Second).Abandon
	require.Len(t, abandon, 1)
	assert.Regexp(t, "within 30s; the agent on n2 .*role", abandon[0].Message)
}

func TestNoAgentIsBlamedWhileOthersStillTakeTheOrderUp(t *testing.T) {
	f := follow(model.Request{Operation: ds.Reboot})
	f.set(pending, pending)
	require.Zero(t, f.pass(25*time.Second))
	f.set(waiting, pending)
	require.Zero(t, f.pass(29*time.Second))
	assert.Len(t, f.pass(3*time.Second).Abandon, 1)
}

func TestAnOrderThatNoAgentListsIsAbandonedOnEveryNode(t *testing.T) {
	assert.Len(t, follow(model.Request{Operation: ds.Reboot}).pass(time.Minute).Abandon, 2)
}

func TestAnAgentThatStaysDeadInMidRollIsAbandoned(t *testing.T) {
	f := follow(model.Request{Operation: ds.Reboot})
	f.set(running, waiting)
	f.Agents[0].Liveness = model.AgentDown
	f.Agents[1].Sentence = "the agent on n2 is dead"
	for range 5 { // it restarts
		f.Agents[1].Liveness = model.AgentDead
		require.Zero(t, f.pass(time.Minute))
		f.Agents[1].Liveness = model.AgentAlive
		require.Zero(t, f.pass(time.Second))
	}
	f.Agents[1].Liveness = model.AgentDead
	assert.Equal(t, []model.OrderEntry{{Node: "n2", State: waiting, Message: "the agent on n2 is dead"}}, f.pass(2*time.Minute).Abandon)
}

func TestAShutdownEndsWithTheAPIOnlyOnceItHasBegun(t *testing.T) {
	f := follow(model.Request{Operation: ds.Shutdown})
	f.Outage = "connection refused"
	f.set(waiting, waiting)
	require.Zero(t, f.pass(time.Hour))
	f.set(succeeded, running)
	assert.Equal(t, Unconfirmed, f.pass(time.Minute).Result)
}

func TestADeadlineAbandonsNoNodeAndWaitsForNoDeadAgent(t *testing.T) {
	request := model.Request{Operation: ds.Shutdown, Deadline: 5 * time.Minute}
	f := follow(request)
	f.Agents[1].Liveness = model.AgentDead
	f.set(running, pending)
	require.Zero(t, f.pass(4*time.Minute))
	f.set(succeeded, pending)
	assert.Equal(t, Decision{Result: Unconfirmed}, f.pass(time.Second))

	f = follow(request)
	f.set(succeeded, running)
	require.Zero(t, f.pass(request.Deadline))
	assert.Equal(t, Decision{Result: Unconfirmed}, f.pass(time.Second))

	assert.Equal(t, Decision{Result: Failed}, follow(request).pass(time.Minute), "no agent at all has taken it up")
}

func TestADeletedOrderEndsTheCommand(t *testing.T) {
	f := follow(model.Request{Operation: ds.Reboot})
	f.set(succeeded, waiting)
	f.Deleted = true
	assert.Equal(t, Deleted, f.pass(time.Second).Result)
}
