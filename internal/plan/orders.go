package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/order"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func (m *machine) orders() order.Orders {
	return order.Orders{Record: m.record, Cluster: m.cluster, Clock: m.clock(agentTimers), Queue: m.common}
}

func (m *machine) knowsOrders() bool { return m.identity == rule.NodeOwn && m.cluster.OrdersSynced }

// takeUpOrders returns the requests of the NodeOperations.
func (m *machine) takeUpOrders() model.RequestList {
	if !m.knowsOrders() {
		return model.RequestList{Pending: true}
	}
	firstLook := !m.memory.ordersRead
	in := m.orders().TakeUp(firstLook, m.irrevocable())
	m.memory.ordersRead = true
	m.deferred.Add(in.Deferred)
	return in.List
}

// hasBegun reports whether the node is on its way out, and past the wait for its turn.
func (m *machine) hasBegun() bool { return !m.isIn(model.Idle, model.Waiting) && !m.isReturning() }

// reportToOrders notes what has come of each NodeOperation, and tells their statuses.
// It returns whether the Nodes must be read for that.
func (m *machine) reportToOrders(a activity) (needsPeers bool) {
	news := order.Activity{
		Verdict: a.verdict, Phase: a.phase, HasTurn: m.hasBegun(), Hurrying: m.requests().Any(request.HasDeadline), Unwell: m.record.Op != nil && m.afterBootFails(),
		Trouble:     a.trouble,
		FarBack:     a.farBack,
		PoweringOff: m.hasBegun() && m.record.Op.Kind == ds.Shutdown && (a.poweringOff || m.mayBeActing() || m.isIn(model.Leaving)),
		Booted:      m.booted, Cancelled: m.intake.Cancelled, Finished: m.finished,
	}
	m.orders().Settle(news)
	if !m.knowsOrders() {
		return false
	}
	needsPeers, warnings := m.orders().Report(news)
	m.warnings.Add(warnings)
	return needsPeers
}

// earlySuccessTimeout is how long a power-off waits for its NodeOperation to show it.
const earlySuccessTimeout = 3 * time.Second

type earlySuccessAwaited struct{ rule.Condition }

// awaitEarlySuccess gives a shutdown that is poweringOff time to tell its NodeOperation, which it cannot do afterwards.
func (m *machine) awaitEarlySuccess() rule.Verdict {
	if m.knowsOrders() && m.orders().AwaitsEarlySuccess() && !m.clock(stateTimers).Lasted(earlySuccessAwaited{}, earlySuccessTimeout) {
		return rule.Working(rule.API(), ds.ReasonActionRunning, "telling the NodeOperation that this node powers off")
	}
	return rule.Open()
}
