package site

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func reporting(node string, report model.Report) model.Agent {
	return model.Agent{Node: model.Node{Name: node}, Liveness: model.AgentAlive, Report: &report}
}

// rollIn is a reboot of n1, n2 and so on, whose entries have those states and began at that second.
func rollIn(began int64, states ...model.OrderState) model.Order {
	o := model.Order{Name: "roll", UID: "uid", Request: model.Request{Operation: ds.Reboot}}
	for i, state := range states {
		o.Status.Entries = append(o.Status.Entries, model.OrderEntry{Node: "n" + string(rune('1'+i)), State: state, StartedAt: time.Unix(began, 0)})
	}
	return o
}

func planFor(o model.Order, report model.Report, halts ...model.Halt) RetryPlan {
	return PlanRetry(Agents{reporting("n1", report)}, []model.Order{o}, halts, func(node string) bool { return node == "n1" })
}

func TestARetryGoesByTheOrderWhereTheReportTrailsIt(t *testing.T) {
	halt := model.Halt{Node: "n1", OrderUID: "uid"}
	onItsWayBack := model.Report{Retries: []ds.Retry{{Source: "order/roll", Refusal: "not yet"}}}
	failed := rollIn(1, model.OrderFailed, model.OrderHalted)
	for _, report := range []model.Report{{}, onItsWayBack} {
		plan := planFor(failed, report, halt)
		assert.Equal(t, []string{"n1"}, plan.Nodes())
		assert.Equal(t, RetryPlan{Tried: plan.Tried, Following: []model.Halt{halt}}, plan)
		assert.Equal(t, []string{"n2"}, plan.Released(failed))
	}

	running := rollIn(1, model.OrderRunning, model.OrderHalted)
	plan := planFor(running, onItsWayBack, halt)
	assert.Len(t, plan.Refused, 1)
	assert.Equal(t, RetryPlan{Refused: plan.Refused, Staying: []model.Halt{halt}}, plan)
	assert.False(t, plan.Moves(running))
}

func TestAHaltWhoseNodeIsTryingAgain(t *testing.T) {
	ofOrder, ofVersion := model.Halt{Node: "n1", OrderUID: "uid"}, model.Halt{Node: "n1", Version: "2.1"}
	isTrying := func(halt model.Halt, entry model.OrderState, report model.Report) bool {
		return IsTryingAgain(halt, Agents{reporting("n1", report)}, []model.Order{rollIn(1, entry, model.OrderHalted)})
	}
	assert.True(t, isTrying(ofOrder, model.OrderWaiting, model.Report{}))
	assert.False(t, isTrying(ofOrder, model.OrderFailed, model.Report{Update: ds.UpdateStaged}))
	assert.True(t, isTrying(ofVersion, model.OrderFailed, model.Report{Update: ds.UpdateStaged, UpdateTo: "2.1"}))
	assert.False(t, isTrying(ofVersion, model.OrderFailed, model.Report{Update: ds.UpdateStaged, UpdateTo: "3.0"}))
	assert.False(t, isTrying(ofVersion, model.OrderWaiting, model.Report{Update: ds.UpdateRolledBack, UpdateTo: "2.1"}))
	assert.False(t, isTrying(ofVersion, model.OrderFailed, model.Report{Update: ds.UpdateStaging, UpdateTo: "2.1", Warnings: []ds.Blocker{{Reason: ds.ReasonHalted}}}))
	assert.False(t, IsTryingAgain(ofOrder, nil, []model.Order{rollIn(1, model.OrderWaiting)}), "its Node is gone")
}

func TestFollowingARetriedOrder(t *testing.T) {
	const failed, halted, running, succeeded = model.OrderFailed, model.OrderHalted, model.OrderRunning, model.OrderSucceeded
	own, other := model.Halt{Node: "n1", OrderUID: "uid"}, model.Halt{Node: "n3", OrderUID: "uid"}
	type states = []model.OrderState
	for name, c := range map[string]struct {
		halts []model.Halt
		seen  []states // 20 s apart; the first is from before the retry
		want  Result
	}{
		"the halted node follows":   {[]model.Halt{own}, []states{{failed, halted}, {running, halted}, {running, halted}, {succeeded, halted}, {succeeded, succeeded}}, Succeeded},
		"it fails again":            {[]model.Halt{own}, []states{{failed, halted}, {running, halted}, {failed, halted}}, Failed},
		"a halt does not go":        {[]model.Halt{own}, []states{{failed, halted}, {succeeded, halted}, {succeeded, halted}}, Failed},
		"another's failure is left": {[]model.Halt{own, other}, []states{{failed, halted, failed}, {running, halted, failed}, {succeeded, halted, failed}}, Succeeded},
	} {
		t.Run(name, func(t *testing.T) {
			before := rollIn(0, c.seen[0]...)
			retried := RetriedOrder{Plan: planFor(before, model.Report{}, c.halts...), Before: before}
			var follower Follower
			var result Result
			for i, seen := range c.seen {
				require.Equal(t, Undecided, result, "before observation %d", i)
				result = follower.Observe(retried.View(Observation{At: time.Unix(int64(20*i), 0), Order: rollIn(int64(i), seen...)})).Result
			}
			assert.Equal(t, c.want, result)
		})
	}
}

func TestFollowingARetriedRequest(t *testing.T) {
	retry := ds.Retry{Source: "sentinel-file", Operation: ds.Reboot, Try: "first"}
	again := ds.Retry{Source: retry.Source, Try: "second"}
	asked := []ds.Request{{Source: retry.Source}}
	old := model.Summary{ID: "old", Requests: asked, Outcome: model.Succeeded}
	before := model.Report{Retries: []ds.Retry{retry}, History: []model.Summary{old}}
	for name, c := range map[string]struct {
		report model.Report
		waited time.Duration
		want   model.OrderState
	}{
		"the report trails":     {before, time.Second, model.OrderPending},
		"the agent has refused": {before, TakeUpTimeout, model.OrderFailed},
		"it drains":             {model.Report{Requests: asked, Operation: ds.Reboot}, 0, model.OrderRunning},
		"it is on its way back": {model.Report{Operation: ds.Reboot}, 0, model.OrderRunning},
		"it is back":            {model.Report{History: []model.Summary{{ID: "new", Requests: asked, Outcome: model.Succeeded}}}, 0, model.OrderSucceeded},
		"it is gone":            {model.Report{History: before.History}, 0, model.OrderFailed},
		"it fails again":        {model.Report{Operation: ds.Reboot, Retries: []ds.Retry{again}, Failure: &ds.Failure{}}, 0, model.OrderFailed},
	} {
		follower := Retried{NodeRetry: NodeRetry{Retry: retry, Node: "n1"}, Before: reporting("n1", before)}
		assert.Equal(t, c.want, follower.Observe(Agents{reporting("n1", c.report)}, nil, c.waited).State, name)
	}
}
