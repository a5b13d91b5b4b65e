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
