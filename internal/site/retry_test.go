package site

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func orderHalt(node string) model.Hold {
	return model.Hold{Node: node, HoldScope: model.HoldScope{OrderUID: "uid"}}
}

func TestWhoLiftsAHalt(t *testing.T) {
	order := rollIn(failed, halted)
	halt := []model.Hold{orderHalt("n1")}
	planFor := func(agent model.Agent) RetryPlan { return PlanRetry(Agents{agent}, []model.Order{order}, halt, false) }

	plan := planFor(reporting("n1", model.Report{Retries: []ds.Retry{{ID: "uid"}}}))
	assert.Equal(t, halt, plan.Following)
	assert.Equal(t, []string{"n1"}, plan.Asked())
	assert.Equal(t, []string{"n2"}, plan.Released(order))

	plan = planFor(reporting("n1", model.Report{}))
	assert.Equal(t, halt, plan.Lifted)
	assert.Equal(t, []string{"n1"}, plan.Asked())

	plan = planFor(reporting("n1", model.Report{Requests: []ds.Request{{ID: "uid"}}}))
	assert.Equal(t, halt, plan.Following, "it is trying again already")
	assert.Empty(t, plan.Asked())

	plan = planFor(reporting("n1", model.Report{Retries: []ds.Retry{{ID: "uid", Refusal: "not yet"}}}))
	assert.Equal(t, halt, plan.Staying)
	assert.Empty(t, plan.Asked())
	assert.Empty(t, plan.Released(order))

	assert.Equal(t, halt, planFor(model.Agent{Node: model.Node{Name: "n1"}, Liveness: model.AgentDead}).Orphaned)
	assert.Equal(t, halt, planFor(reporting("n2", model.Report{})).Staying)
	assert.Equal(t, halt, PlanRetry(nil, nil, halt, true).Orphaned)
	assert.Equal(t, halt, PlanRetry(Agents{reporting("n1", model.Report{Halts: []ds.Halt{{Order: "uid"}}})}, nil, nil, true).Lifted, "the Lease has lost it")
}

func TestAVersionIsTriedAgainOnlyWhileItsUpdateIsUnderWay(t *testing.T) {
	halt := model.Hold{Node: "n1", HoldScope: model.HoldScope{Release: model.Release{Version: "2.1"}}}
	isTrying := func(state ds.UpdateState, version string) bool {
		return IsTryingAgain(halt, Agents{reporting("n1", model.Report{Update: state, UpdateTo: version})})
	}
	assert.True(t, isTrying(ds.UpdateStaged, "2.1"))
	assert.False(t, isTrying(ds.UpdateStaged, "3.0"))
	assert.False(t, isTrying(ds.UpdateRolledBack, "2.1"))
}

func TestFollowingARetriedOrder(t *testing.T) {
	type states = []model.OrderState
	for name, c := range map[string]struct {
		halts []model.Hold
		seen  []states // for 20 s each; the first is from before the retry
		want  Result
	}{
		"the halted node follows":   {nil, []states{{failed, halted}, {waiting, halted}, {waiting, halted}, {running, halted}, {succeeded, halted}, {succeeded, succeeded}}, Succeeded},
		"it fails again":            {nil, []states{{failed, halted}, {failed, halted}}, Failed},
		"a halt does not go":        {nil, []states{{failed, halted}, {succeeded, halted}, {succeeded, halted}}, Failed},
		"another's failure is left": {[]model.Hold{orderHalt("n3")}, []states{{failed, halted, failed}, {running, halted, failed}, {succeeded, halted, failed}}, Succeeded},
	} {
		chosen := Agents{reporting("n1", model.Report{Retries: []ds.Retry{{ID: "uid"}}})}
		f := follow(PlanRetry(chosen, []model.Order{rollIn(c.seen[0]...)}, append(c.halts, orderHalt("n1")), false).Follower(model.Request{ID: "mine", Kind: model.KindRetry}, false))
		f.report(model.Report{Outcomes: []ds.Outcome{{ID: "mine", Code: ds.CodeSucceeded}}})
		for i, seen := range c.seen {
			require.Zero(t, f.roll.Result, "%s: before observation %d", name, i)
			f.set(seen...)
			if i > 0 {
				f.Orders[0].Status.Entries[0].EndedAt = f.At
			}
			f.pass(20 * time.Second)
		}
		assert.Equal(t, c.want, f.roll.Result, name)
		assert.Equal(t, "roll", f.roll.Name)
	}
}

func TestARetriedRequestEndsByItsNextOutcome(t *testing.T) {
	old := ds.Outcome{ID: "boot", Code: ds.CodeFailed}
	answer := ds.Outcome{ID: "mine", Code: ds.CodeSucceeded}
	for code, want := range map[ds.Code]Result{ds.CodeSucceeded: Succeeded, ds.CodeFailed: Failed} {
		before := model.Report{Retries: []ds.Retry{{ID: "boot"}}, Outcomes: []ds.Outcome{old}}
		f := follow(PlanRetry(Agents{reporting("n1", before)}, nil, nil, false).Follower(model.Request{ID: "mine", Kind: model.KindRetry}, false))
		f.report(before)
		require.Zero(t, f.pass(10*time.Second), "the report trails")
		f.report(model.Report{Phase: ds.Complete, Operation: ds.Reboot, Requests: []ds.Request{{ID: "boot", Operation: ds.Reboot}}, Outcomes: []ds.Outcome{answer}})
		require.Zero(t, f.pass(time.Minute), "from afar it is followed through its boot")
		f.report(model.Report{Outcomes: []ds.Outcome{answer, {ID: "boot", Code: code}}})
		assert.Equal(t, want, f.pass(time.Second))
	}
}

func TestARetryDoesNotTakeAnotherSourcesOutcome(t *testing.T) {
	plan := RetryPlan{Tried: []NodeRetry{{Node: "n1", Retry: ds.Retry{ID: "1", Source: "controller/reboot", Operation: ds.Reboot}}}}
	f := follow(plan.Follower(model.Request{ID: "cmd", Kind: model.KindRetry}, false))
	f.report(model.Report{Phase: ds.WaitingForTurn, Requests: []ds.Request{{ID: "1", Source: "controller/reboot", Operation: ds.Reboot}}, Outcomes: []ds.Outcome{
		{ID: "1", Source: "controller/shutdown", Kind: "shutdown", Code: ds.CodeSucceeded}, {ID: "cmd", Code: ds.CodeSucceeded},
	}})
	assert.Equal(t, Undecided, f.pass(time.Second), f.roll.Nodes[0].Message)
}

func TestTheHaltOfAnAgentThatIsOnlyUnknownStays(t *testing.T) {
	agent := model.Node{Name: "n1", Ready: true, ReportErr: "it has the format 2"}.Agent(time.Now())
	halt := model.Hold{Node: "n1", HoldScope: model.HoldScope{Release: model.Release{Version: "2"}}}
	assert.Empty(t, PlanRetry(Agents{agent}, nil, []model.Hold{halt}, true).Orphaned)
}

func TestTheHaltOfANodeThatHasJustBootedStays(t *testing.T) {
	now := time.Now()
	report := &model.Report{BootID: "old", Heartbeat: now.Add(-3 * time.Minute), Phase: ds.Complete, Operation: ds.Reboot}
	agent := model.Node{Name: "n1", Ready: true, BootID: "new", ReadySince: now.Add(-time.Second), Report: report}.Agent(now)
	halt := model.Hold{Node: "n1", HoldScope: model.HoldScope{Release: model.Release{Version: "2"}}}
	assert.Empty(t, PlanRetry(Agents{agent}, nil, []model.Hold{halt}, true).Orphaned)
}

func TestARetriedShutdownEndsWhenItTakesTheAPI(t *testing.T) {
	plan := RetryPlan{Tried: []NodeRetry{{Node: "n1", Retry: ds.Retry{ID: "off", Source: "cli", Operation: ds.Shutdown}}}}
	f := follow(plan.Follower(model.Request{ID: "cmd", Kind: model.KindRetry}, false))
	f.report(model.Report{Phase: ds.Confirming, Operation: ds.Shutdown, HasTurn: true, Requests: []ds.Request{{ID: "off", Source: "cli", Operation: ds.Shutdown}}, Outcomes: []ds.Outcome{{ID: "cmd", Code: ds.CodeSucceeded}}})
	require.Zero(t, f.pass(2*time.Second))
	f.Outage = "connection refused"
	assert.NotEqual(t, Undecided, f.pass(time.Hour))
}

func TestARetriedEntryDoesNotWaitForEverForADeadAgent(t *testing.T) {
	o := rollIn(failed, succeeded)
	plan := RetryPlan{Orders: []model.Order{o}, Tried: []NodeRetry{{Node: "n1", Retry: ds.Retry{ID: "uid"}}}}
	f := follow(plan.Follower(model.Request{ID: "cmd", Kind: model.KindRetry}, false))
	f.Orders = []model.Order{o}
	f.report(model.Report{Outcomes: []ds.Outcome{{ID: "cmd", Code: ds.CodeSucceeded}}})
	f.Agents[0].Liveness = model.AgentDead // its peers leave an entry alone that has ended
	assert.NotEqual(t, Undecided, f.pass(time.Hour))
}

func TestARetryNamesAnOrderThatADeadAgentHasNotHeardOf(t *testing.T) {
	now := time.Now()
	o := rollIn(failed, succeeded)
	o.Status.Entries[0] = model.OrderEntry{Node: "n1", State: failed, Reason: ds.ReasonAgentDead, Message: "it is dead", EndedAt: now}
	refused := func(heartbeat time.Time) []NodeRetry {
		agent := model.Node{Name: "n1", Ready: true, Report: &model.Report{Heartbeat: heartbeat}}.Agent(now)
		return PlanRetry(Agents{agent}, []model.Order{o}, nil, true).Refused
	}
	require.Len(t, refused(now.Add(-time.Minute)), 1)
	assert.Equal(t, "it is dead", refused(now.Add(-time.Minute))[0].Refusal)
	assert.Empty(t, refused(now.Add(time.Second)), "the agent then lists it itself")

	dead := model.Node{Name: "n1", Annotations: map[string]string{model.RequestAnnotation: "cancel"}}.Agent(now)
	assert.Empty(t, PlanRetry(Agents{dead}, []model.Order{o}, nil, true).Refused, "an operator has given it up")
}
