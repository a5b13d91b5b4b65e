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
	cancelled = model.OrderCancelled
)

func reporting(node string, report model.Report) model.Agent {
	return model.Agent{Node: model.Node{Name: node, Ready: true, Report: &report}, Liveness: model.AgentAlive, Report: &report}
}

// rollIn is a reboot of n1, n2 and so on, whose entries have those states.
func rollIn(states ...model.OrderState) model.Order {
	o := model.Order{Name: "roll", UID: "uid", Request: model.Request{Kind: model.KindReboot}}
	for i, state := range states {
		o.Status.Entries = append(o.Status.Entries, model.OrderEntry{Node: fmt.Sprint("n", i+1), State: state})
	}
	return o
}

// following feeds a Follower an observation each second, of a site of n1 and n2.
type following struct {
	*Follower
	Observation
	roll Roll
}

func follow(f *Follower) *following {
	agents := Agents{reporting("n1", model.Report{}), reporting("n2", model.Report{})}
	return &following{Follower: f, Observation: Observation{At: time.Unix(1, 0), Agents: agents}}
}

func followOrder(request model.Request, states ...model.OrderState) *following {
	f := follow(&Follower{Request: request, Order: "roll", Tasks: []Task{{Node: "n1", Request: "uid", IsOrder: true}, {Node: "n2", Request: "uid", IsOrder: true}}})
	f.set(states...)
	return f
}

func (f *following) set(states ...model.OrderState) { f.Orders = []model.Order{rollIn(states...)} }

func (f *following) report(report model.Report) { f.Agents[0] = reporting("n1", report) }

// pass returns the first result within the period.
func (f *following) pass(period time.Duration) Result {
	for end := f.At.Add(period); f.At.Before(end); f.At = f.At.Add(time.Second) {
		if f.roll = f.Observe(f.Observation); f.roll.Result != Undecided {
			break
		}
	}
	return f.roll.Result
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
		{[2]model.OrderState{cancelled, running}, Undecided, Accepted},
		{[2]model.OrderState{cancelled, succeeded}, Failed, Failed},
		{[2]model.OrderState{model.OrderDropped, drained}, Failed, Failed},
		{[2]model.OrderState{"Hovering", succeeded}, Undecided, Accepted},
	} {
		for noWait, want := range map[bool]Result{false: c.want, true: c.noWait} {
			f := followOrder(model.Request{Kind: model.KindReboot}, c.states[:]...)
			f.NoWait = noWait
			assert.Equal(t, want, f.pass(5*time.Minute), "%v, no wait: %v", c.states, noWait)
		}
	}
}

func TestAnOrderThatNoAgentTakesUpEndsButNotForAnOutage(t *testing.T) {
	f := followOrder(model.Request{Kind: model.KindReboot})
	require.Zero(t, f.pass(takeUpTimeout/2))
	f.Outage = "connection refused"
	require.Zero(t, f.pass(time.Hour))
	f.Outage = ""
	require.Zero(t, f.pass(takeUpTimeout/2))
	assert.Equal(t, NotTakenUp, f.pass(3*time.Second))
}

func TestADeadAgentIsLeftToItsPeersWhileOneLives(t *testing.T) {
	f := followOrder(model.Request{Kind: model.KindReboot}, succeeded, waiting)
	f.Agents[1].Liveness = model.AgentDead
	require.Zero(t, f.pass(time.Hour))
	assert.Equal(t, model.AgentDead, f.roll.Nodes[1].Agent)
	f.Agents[0].Liveness = model.AgentDead
	assert.Equal(t, Failed, f.pass(time.Second))
	assert.Equal(t, ds.ReasonAgentDead, f.roll.Nodes[1].Reason)
}

func TestWhatANodeWaitsForComesFromItsReport(t *testing.T) {
	f := followOrder(model.Request{Kind: model.KindRetirement}, waiting, running)
	loss := ds.Blocker{Kind: ds.KindPod, Name: "modbus", Reason: ds.ReasonPodStays, Needs: ds.NeedsPerson, Message: "it is pinned", Remedy: "free it"}
	f.report(model.Report{Phase: ds.Blocked, Requests: []ds.Request{{Purpose: "retirement"}}, Blockers: []ds.Blocker{loss}})
	require.Zero(t, f.pass(time.Minute), "n2 is under way")
	assert.Equal(t, []string{"Pod modbus: it is pinned", "free it"}, []string{f.roll.Nodes[0].Message, f.roll.Nodes[0].Remedy})
	f.set(waiting, succeeded)
	assert.Equal(t, Blocked, f.pass(time.Second))
}

func TestAShutdownEndsWithTheAPIOnlyOnceItHasBegun(t *testing.T) {
	f := followOrder(model.Request{Kind: model.KindShutdown}, waiting, waiting)
	f.Outage = "connection refused"
	require.Zero(t, f.pass(time.Hour))
	f.set(succeeded, running)
	assert.Equal(t, Unconfirmed, f.pass(time.Minute))
}

func TestADeadlineBlamesNoNodeAndWaitsForNoDeadAgent(t *testing.T) {
	request := model.Request{Kind: model.KindUrgentShutdown, Params: model.Params{Deadline: 5 * time.Minute}}
	for _, entry := range []model.OrderEntry{{Node: "n2", State: pending}, {Node: "n2", State: failed, Reason: ds.ReasonAgentDead}} {
		f := followOrder(request, running, pending)
		f.Agents[1].Liveness = model.AgentDead
		f.Orders[0].Status.Entries[1] = entry
		require.Zero(t, f.pass(4*time.Minute))
		f.Orders[0].Status.Entries[0].State = succeeded
		assert.Equal(t, Unconfirmed, f.pass(time.Second))
	}

	f := followOrder(request, succeeded, running)
	require.Zero(t, f.pass(request.Deadline))
	assert.Equal(t, Unconfirmed, f.pass(time.Second))
	assert.Equal(t, Failed, followOrder(request, succeeded, failed).pass(time.Second))
	assert.Equal(t, NotTakenUp, followOrder(request).pass(time.Minute))
}

func TestADeletedOrderCancelsWhatHasNotEnded(t *testing.T) {
	f := followOrder(model.Request{Kind: model.KindReboot}, succeeded, waiting)
	require.Zero(t, f.pass(time.Second))
	f.Orders = nil
	f.Outage = "connection refused"
	require.Zero(t, f.pass(time.Minute))
	f.Outage = ""
	assert.Equal(t, Failed, f.pass(time.Second))
	assert.Equal(t, []model.OrderState{succeeded, cancelled}, []model.OrderState{f.roll.Nodes[0].State, f.roll.Nodes[1].State})
}

func TestACancelGoesByItsOwnOutcomeAndThenByTheWayBack(t *testing.T) {
	cancel := func(noWait bool, outcome ds.Outcome) *following {
		f := follow(&Follower{NoWait: noWait, Tasks: []Task{{Node: "n1", Command: "mine"}}})
		f.report(model.Report{Phase: ds.BackingOut, Outcomes: []ds.Outcome{outcome}})
		return f
	}
	f := cancel(false, ds.Outcome{ID: "another's", Code: ds.CodeSucceeded})
	require.Zero(t, f.pass(answerTimeout))
	assert.Equal(t, Failed, f.pass(time.Second))
	assert.Len(t, f.roll.Unanswered(), 1)

	f = cancel(true, ds.Outcome{ID: "mine", Code: ds.CodeRefused, Message: "too late"})
	assert.Equal(t, Failed, f.pass(time.Second))
	assert.Equal(t, "too late", f.roll.Nodes[0].Message)

	accepted := ds.Outcome{ID: "mine", Code: ds.CodeSucceeded}
	assert.Equal(t, Succeeded, cancel(true, accepted).pass(time.Second))
	f = cancel(false, accepted)
	require.Zero(t, f.pass(time.Hour))
	f.report(model.Report{Phase: ds.Failed, HasTurn: true}) // it has no room for the outcome any more
	require.Zero(t, f.pass(time.Hour))
	f.Agents[0].Liveness = model.AgentDead
	require.Zero(t, f.pass(model.LongestRestart/2), "it may only be restarting")
	f.report(model.Report{Phase: ds.Failed})
	assert.Equal(t, Succeeded, f.pass(time.Second))

	f = cancel(false, accepted)
	f.Agents[0].Liveness = model.AgentDead
	assert.Equal(t, Failed, f.pass(2*model.LongestRestart))
}

func TestACancelSaysWhatStillKeepsTheNodeFromWork(t *testing.T) {
	for want, change := range map[string]func(*model.Node){
		"it is at work":               func(*model.Node) {},
		"nothing has changed; it is":  func(n *model.Node) { n.Report.Outcomes[0].Reason = ds.ReasonNothingToDo },
		"cordoned, by someone else":   func(n *model.Node) { n.Unschedulable = true },
		"it may still reboot":         func(n *model.Node) { n.Report.Phase = ds.OnTrial },
		"stays out for its maint":     func(n *model.Node) { n.Report.Requests = []ds.Request{{Purpose: "maintenance"}} },
		"sentinel has asked for a re": func(n *model.Node) { n.Report.Requests = []ds.Request{{Source: "sentinel", Operation: ds.Reboot}} },
		"has been deleted":            func(n *model.Node) { n.Name = "n9" },
	} {
		f := follow(&Follower{Tasks: []Task{{Node: "n1", Command: "mine"}}})
		f.report(model.Report{Outcomes: []ds.Outcome{{ID: "mine", Code: ds.CodeSucceeded}}})
		change(&f.Agents[0].Node)
		assert.Equal(t, Succeeded, f.pass(time.Second), want)
		assert.Contains(t, f.roll.Nodes[0].Message, want)
	}
}

func TestARequestOnANode(t *testing.T) {
	listed := func(id string, asked ds.Operation, phase ds.Phase, operation ds.Operation) model.Report {
		return model.Report{Phase: phase, Operation: operation, Requests: []ds.Request{{ID: id, Source: "cli", Operation: asked}}}
	}
	for name, c := range map[string]struct {
		asked ds.Operation
		then  model.Report
		want  Result
	}{
		"it is drained":                 {ds.Drain, listed("mine", ds.Drain, ds.Complete, ds.Drain), Succeeded},
		"a later command asks the same": {ds.Drain, listed("later", ds.Drain, ds.Complete, ds.Drain), Succeeded},
		"another's drain is complete":   {ds.Drain, model.Report{Phase: ds.Complete, Requests: []ds.Request{{ID: "other", Source: "zedagent"}}}, Undecided},
		"a reboot overtakes a staging":  {ds.Update, listed("mine", ds.Update, ds.Complete, ds.Reboot), Undecided},
		"it is on its way back":         {ds.Reboot, model.Report{Phase: ds.BackingOut}, Undecided},
		"the agent has lost it":         {ds.Reboot, model.Report{Phase: ds.Idle}, Failed},
		"the version runs already":      {ds.Update, model.Report{Outcomes: []ds.Outcome{{ID: "mine", Source: "cli", Kind: "update", Code: ds.CodeSucceeded, Reason: ds.ReasonNothingToDo}}}, Succeeded},
		"the drain is over already":     {ds.Drain, model.Report{Outcomes: []ds.Outcome{{ID: "mine", Source: "cli", Kind: "drain", Code: ds.CodeSucceeded}}}, Failed},
	} {
		f := follow(&Follower{OnNode: true, Tasks: []Task{{Node: "n1", Request: "mine"}}})
		f.report(listed("mine", c.asked, ds.Checking, c.asked))
		require.Zero(t, f.pass(time.Minute), name)
		f.report(c.then)
		assert.Equal(t, c.want, f.pass(time.Hour), name)
	}
}

func TestAnOrderThatIsSetBackIsNotGivenUpAtOnce(t *testing.T) {
	f := followOrder(model.Request{Kind: model.KindReboot}, running, waiting)
	require.Zero(t, f.pass(5*time.Minute))
	f.set(pending, pending) // the agents put that right within seconds
	assert.Equal(t, Undecided, f.pass(time.Second))
}

func TestTheCaveatOnAnUnverifiedSumReachesTheCommand(t *testing.T) {
	f := follow(&Follower{Request: model.Request{Kind: model.KindUpdate}, OnNode: true, Tasks: []Task{{Node: "n1", Request: "mine"}}})
	f.report(model.Report{Phase: ds.Idle, Outcomes: []ds.Outcome{{ID: "mine", Source: "cli", Kind: "update", Code: ds.CodeSucceeded, Reason: ds.ReasonNothingToDo, Message: "its sum is unknown"}}})
	require.Equal(t, Succeeded, f.pass(time.Second))
	assert.Contains(t, f.roll.Nodes[0].Message, "sum is unknown")
}

func TestACommandDoesNotFollowANodeThatIsNotBackForEver(t *testing.T) {
	for kind, state := range map[model.Kind]model.OrderState{model.KindCancel: model.OrderSucceeded, model.KindGiveBack: model.OrderFailed} {
		agent := reporting("n1", model.Report{
			Phase: ds.Recovering, Halts: []ds.Halt{{UntilBack: true}},
			Blockers: []ds.Blocker{{Kind: ds.KindDeployment, Name: "db", Reason: ds.ReasonNotBack}},
		})
		row := new(Task).byWayBack(&Follower{Request: model.Request{Kind: kind}}, agent)
		assert.Equal(t, state, row.State, kind)
		assert.Contains(t, row.Message, "the other nodes wait until this is back, or until zedkube retry: Deployment db")
	}
}

func TestAnEntryThatIsNotBackWaitsForTheReportThatExplainsIt(t *testing.T) {
	for _, holds := range []bool{true, false} {
		f := followOrder(model.Request{Kind: model.KindReboot}, running, waiting)
		require.Zero(t, f.pass(time.Second))
		f.set(failed, halted)
		f.Orders[0].Status.Entries[0].Reason = ds.ReasonNotBack
		require.Zero(t, f.pass(ReadInterval))
		f.report(model.Report{Halts: []ds.Halt{{UntilBack: holds}}})
		require.NotZero(t, f.pass(time.Minute))
		assert.Equal(t, []bool{holds, holds}, []bool{f.roll.Nodes[0].HoldsPeers, f.roll.Nodes[1].IsHeld})
	}
}

func TestAReportThatTrailsANodesSuccessIsNotRepeated(t *testing.T) {
	ended := time.Unix(100, 0)
	waitsForN2 := func(message string, written time.Time) model.Report {
		return model.Report{Heartbeat: written, Operation: ds.Reboot, Blockers: []ds.Blocker{{Kind: ds.KindNode, Name: "n2", Message: message}}}
	}
	f := followOrder(model.Request{Kind: model.KindReboot}, waiting, running)
	f.report(waitsForN2("it is down", ended.Add(-time.Minute)))
	f.Agents[1] = reporting("n2", model.Report{Heartbeat: ended.Add(-time.Second), Operation: ds.Reboot})
	see := func(n1 model.OrderState) string {
		f.Orders[0].Status.Entries[0].State = n1
		require.Zero(t, f.pass(time.Second))
		return f.roll.Nodes[0].Message
	}
	require.Equal(t, "Node n2: it is down", see(waiting))

	f.Orders[0].Status.Entries[1] = model.OrderEntry{Node: "n2", State: succeeded, EndedAt: ended}
	f.report(waitsForN2("it recovers", ended.Add(-time.Second)))
	assert.Equal(t, "Node n2: it is down", see(waiting))
	assert.Empty(t, see(running))
	assert.True(t, f.roll.Nodes[1].ReportTrails)

	f.report(waitsForN2("it is not Ready", ended.Add(time.Minute)))
	f.Agents[1] = reporting("n2", model.Report{Heartbeat: ended})
	assert.Equal(t, "Node n2: it is not Ready", see(running))
	assert.False(t, f.roll.Nodes[1].ReportTrails)
}
