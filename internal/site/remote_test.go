package site

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestOnlyTheCommandsOldEndedOrdersArePruned(t *testing.T) {
	ended := model.OrderStatus{State: succeeded, Entries: []model.OrderEntry{{State: succeeded}}}
	orders := []model.Order{
		{Name: "from Git", Status: ended},
		{Name: "pending", Prunable: true},
		{Name: "in maintenance", Prunable: true, Status: model.OrderStatus{State: drained}},
		{Name: "can be resumed", Prunable: true, Status: model.OrderStatus{State: failed, Entries: []model.OrderEntry{{State: failed}, {State: halted}}}},
	}
	for i := range keptOrders + 1 {
		orders = append(orders, model.Order{Name: fmt.Sprint(i), Prunable: true, Created: time.Unix(int64(i), 0), Status: ended})
	}
	assert.Equal(t, orders[4:5], prunable(orders))
	assert.Empty(t, prunable(orders[:5]))
}

func TestAnEndingListsTheNodesThatNoAgentHasListed(t *testing.T) {
	order := model.Order{Generation: 2, Selector: labels.Everything()}
	nodes := []model.Node{{Name: "n2"}, {Name: "n1"}}
	now := time.Unix(100, 5).UTC()
	only := func(node string) Ending {
		return Ending{State: model.OrderCancelled, Cause: func(e model.OrderEntry) string { return map[string]string{node: "by me"}[e.Node] }}
	}
	status, ended := only("n2").apply(order, nodes, now)
	assert.Equal(t, []string{"n2"}, ended)
	assert.Equal(t, []model.OrderEntry{{Node: "n1", State: pending}, {Node: "n2", State: model.OrderCancelled, Message: "by me", EndedAt: time.Unix(100, 0).UTC()}}, status.Entries)
	assert.False(t, status.State.Ended())
	assert.Equal(t, order.Generation, status.ObservedGeneration)

	order.Status = status
	_, ended = only("n2").apply(order, nodes, now)
	assert.Empty(t, ended, "an outcome is never rewritten")
	status, _ = only("n1").apply(order, nodes, now)
	assert.Equal(t, model.OrderCancelled, status.State)
}

func TestQuorumAfterARetirement(t *testing.T) {
	// Each letter is a node: a member, one that is not Ready, one being retired, one that has been, or a worker. The first is retired.
	for nodes, want := range map[string]string{
		"mw":    "etcd has 1 member now, and will have none",
		"mmm":   "etcd has 3 members now, and will have 2: it will have none to spare",
		"mmmm":  "will have 3: it will keep its majority with 1 more down",
		"mmn":   "will have 2 (1 not Ready): that is no majority",
		"mmmr":  "will have 2: it will have none to spare",
		"mmmx":  "will have 2: it will have none to spare",
		"mmmwn": "will have 3 (1 not Ready): it will have none to spare",
	} {
		var agents Agents
		for i, kind := range nodes {
			agent := model.Agent{Node: model.Node{Name: fmt.Sprint(i), Ready: kind != 'n'}, Report: &model.Report{}}
			if kind != 'w' {
				agent.Node.Labels = labels.Set{"node-role.kubernetes.io/etcd": "true"}
			}
			if kind == 'r' {
				agent.Report.Requests = []ds.Request{{Purpose: "retirement"}}
			}
			if kind == 'x' {
				agent.Node.Unschedulable = true
				agent.Report.History = []model.Summary{{Outcome: model.Succeeded, Requests: []ds.Request{{Purpose: "retirement"}}}}
			}
			agents = append(agents, agent)
		}
		assert.Contains(t, strings.Join(QuorumAfter(agents, []string{"0"}), "\n"), want, nodes)
		assert.Len(t, NodesAfter(agents, []string{"0"}), len(nodes)-1-strings.Count(nodes, "r")-strings.Count(nodes, "x"), nodes)
		if worker := strings.IndexByte(nodes, 'w'); worker >= 0 {
			assert.Empty(t, QuorumAfter(agents, []string{fmt.Sprint(worker)}))
		}
	}
}

func TestAReturnToWork(t *testing.T) {
	old := ds.Request{Source: "sentinel", Operation: ds.Reboot}
	draining := func() model.Agent {
		return model.Agent{
			Node:     model.Node{Name: "n1", BootID: "first", Annotations: map[string]string{model.CordonAnnotation: "first"}},
			Liveness: model.AgentAlive,
			Report:   &model.Report{Requests: []ds.Request{old}},
		}
	}
	for says, c := range map[string]struct {
		change func(*model.Agent)
		waited time.Duration
		want   model.OrderState
	}{
		"waiting for its agent": {func(a *model.Agent) { a.Node.Annotations[model.RequestAnnotation] = "cancel" }, 0, pending},
		"has not answered":      {func(a *model.Agent) { a.Node.Annotations[model.RequestAnnotation] = "cancel" }, time.Minute, failed},
		"going back to work":    {func(*model.Agent) {}, time.Hour, running},
		"it is at work": {func(a *model.Agent) {
			*a = model.Agent{Node: model.Node{Name: "n1", BootID: "first", Ready: true}}
		}, 0, succeeded},
		"too late":         {func(a *model.Agent) { a.Node = model.Node{Name: "n1", BootID: "second"} }, 0, failed},
		"cli has asked":    {func(a *model.Agent) { a.Report.Requests[0].Source = "cli" }, 0, succeeded},
		"stays out":        {func(a *model.Agent) { a.Report.Requests[0].Purpose = "maintenance" }, time.Minute, succeeded},
		"has been deleted": {func(a *model.Agent) { a.Node.Name = "n2" }, 0, succeeded},
	} {
		now := draining()
		c.change(&now)
		entry := (&Return{Before: draining(), Value: "cancel"}).Observe(Agents{now}, model.Lease{}, c.waited)
		assert.Equal(t, c.want, entry.State, says)
		assert.Contains(t, entry.Message, says)
	}

	restarting := draining()
	restarting.Liveness = model.AgentDead
	cancel := Return{Before: draining(), Value: "cancel"}
	assert.Equal(t, running, cancel.Observe(Agents{restarting}, model.Lease{}, time.Hour).State, "it may only be restarting")
	assert.Equal(t, failed, cancel.Observe(Agents{restarting}, model.Lease{}, time.Hour+deadTimeout).State)

	uncordoned := Agents{{Node: model.Node{Name: "n1", BootID: "second"}}}
	rebuilding := model.Lease{Turns: map[string]model.Turn{"n1": {State: model.TurnReturning}}}
	giveBack := Return{Before: draining(), Value: model.GiveBackRequest}
	assert.Equal(t, running, giveBack.Observe(uncordoned, rebuilding, 0).State)
	assert.Equal(t, succeeded, giveBack.Observe(uncordoned, model.Lease{}, 0).State)
}

func TestARefusedReturnFails(t *testing.T) {
	for value, request := range map[string]ds.Request{
		model.CancelRequest:   {Source: "cli", Operation: ds.Reboot},
		model.GiveBackRequest: {Source: "cli", Operation: ds.Drain, Purpose: string(model.Maintenance)},
	} {
		seen := func(status, annotation string) Agents {
			agent := reporting("n1", model.Report{Requests: []ds.Request{request}})
			agent.Node.Annotations = map[string]string{model.StatusAnnotation: status, model.RequestAnnotation: annotation}
			return Agents{agent}
		}
		const goingDown = "reboot: Complete: Action reboot: ActionRunning"
		const slow = 20 * time.Second
		for _, noWait := range []bool{false, true} {
			r := Return{Before: seen(goingDown, "")[0], Value: value, NoWait: noWait}
			assert.Equal(t, pending, r.Observe(seen(goingDown, value), model.Lease{}, slow).State)
			assert.Equal(t, pending, r.Observe(seen(goingDown, ""), model.Lease{}, slow+time.Second).State, "its report may trail")
			assert.Equal(t, succeeded, r.Observe(seen("", ""), model.Lease{}, slow+time.Second).State, "its status shows that it has accepted")
			refusal := r.Observe(seen(goingDown, ""), model.Lease{}, slow+reportLag+time.Second)
			assert.Equal(t, failed, refusal.State)
			assert.Contains(t, refusal.Message, "too late")
		}
	}
}

func TestACancelIsRefusedBeforeTheReportHasTheRequest(t *testing.T) {
	agent := reporting("n1", model.Report{})
	agent.Node.Annotations = map[string]string{model.StatusAnnotation: "reboot: Complete"}
	cancel := Return{Before: agent, Value: model.CancelRequest, NoWait: true}
	assert.Equal(t, pending, cancel.Observe(Agents{agent}, model.Lease{}, 0).State)
	assert.Equal(t, failed, cancel.Observe(Agents{agent}, model.Lease{}, reportLag+time.Second).State)
}

func TestAReturnSaysWhenNothingHasChanged(t *testing.T) {
	outcome := func(value string, cordoned bool, report model.Report) string {
		agent := model.Agent{Node: model.Node{Name: "n1", Ready: true, Unschedulable: cordoned}, Liveness: model.AgentAlive, Report: &report}
		entry := (&Return{Before: agent, Value: value}).Observe(Agents{agent}, model.Lease{}, 0)
		assert.Equal(t, succeeded, entry.State)
		return entry.Message
	}
	retiring := model.Report{Requests: []ds.Request{{Purpose: string(model.Retirement)}}}
	assert.Equal(t, "it was not in maintenance, so nothing has changed; it is at work", outcome(model.GiveBackRequest, false, model.Report{}))
	assert.Equal(t, "it had nothing to cancel, so nothing has changed; it stays cordoned, by someone else; kubectl uncordon lifts that",
		outcome(model.CancelRequest, true, model.Report{}))
	assert.Contains(t, outcome(model.CancelRequest, false, model.Report{Phase: ds.OnTrial}), "it may still reboot")
	assert.Equal(t, "it is retired, and stays cordoned", outcome(model.CancelRequest, true, retiring))
	assert.Equal(t, "it is at work", outcome(model.CancelRequest, false, model.Report{Failure: &ds.Failure{}}))
}

func TestTheRemedyIsThatOfTheBlockerThatTheEntryNames(t *testing.T) {
	agent := reporting("n1", model.Report{Blockers: []ds.Blocker{{Message: "it is on hold", Remedy: "resume"}, {Message: "a key is unknown", Remedy: "correct it"}}})
	entry := model.OrderEntry{State: model.OrderWaiting, NeedsPerson: true, Message: "File zedkube.yaml: a key is unknown"}
	assert.Equal(t, "correct it", RemedyFor(entry, agent))
	entry.Message = "the window is closed"
	assert.Empty(t, RemedyFor(entry, agent), "the report trails")
}

func TestAMissingMemberIsNamed(t *testing.T) {
	roster := model.Roster{"etcd": {"n1": "a", "n2": "b", "n3": "c"}}
	var agents Agents
	for _, name := range []string{"n1", "n2", "n3"} {
		agent := reporting(name, model.Report{})
		agent.Node.Labels = labels.Set{"node-role.kubernetes.io/etcd": "true"}
		agent.Node.Annotations = map[string]string{model.RosterAnnotation: roster.Annotation()}
		agents = append(agents, agent)
	}
	assert.Empty(t, missingMembers(agents, model.Lease{}))
	assert.Equal(t, []string{"etcd has lost n3, so none of its other members (n1, n2) will go down. Join a new member, or accept the smaller group: zedkube release n3"},
		missingMembers(agents[:2], model.Lease{}))
}
