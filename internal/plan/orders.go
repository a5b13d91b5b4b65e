package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/order"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func (m *machine) orders() order.Orders {
	return order.Orders{Record: m.record, Cluster: m.cluster, Clock: m.clock(agentTimers), Queue: m.common}
}

func (m *machine) knowsOrders() bool { return m.identity == gate.NodeOwn && m.cluster.OrdersSynced }

// takeUpOrders returns the requests of the NodeOperations.
func (m *machine) takeUpOrders() model.RequestList {
	if !m.knowsOrders() {
		return model.RequestList{Pending: true}
	}
	in := m.orders().TakeUp(order.Circumstances{FirstLook: !m.memory.ordersRead, Begun: m.hasBegun(), Irrevocable: m.irrevocable()})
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
		Verdict: a.verdict, Phase: a.phase, Begun: m.hasBegun(), Trouble: a.trouble,
		PoweringOff: m.hasBegun() && m.record.Op.Kind == ds.Shutdown && (a.poweringOff || m.mayBeActing() || m.isIn(model.Leaving)),
		Booted:      m.booted, Cancelled: m.intake.Cancelled, Finished: m.finished,
	}
	m.orders().Settle(news)
	if !m.knowsOrders() || m.in.SaveErr != "" && !m.requests().Any(request.HasDeadline) {
		return false
	}
	needsPeers, warnings := m.orders().Report(news)
	m.warnings.Add(warnings)
	return needsPeers
}

// farewellTimeout is how long a power-off waits for its NodeOperation to show it.
const farewellTimeout = 3 * time.Second

type farewellAwaited struct{ timer.Key }

// awaitFarewell lets a shutdown tell its NodeOperation, which it cannot do afterwards.
func (m *machine) awaitFarewell(a *activity) {
	if m.record.Op.Kind != ds.Shutdown {
		return
	}
	a.poweringOff = true
	if m.knowsOrders() && m.orders().AwaitsFarewell() && !m.clock(stateTimers).Lasted(farewellAwaited{}, farewellTimeout) {
		a.verdict.InProgress(verdict.API(), ds.ReasonActionRunning, "telling the NodeOperation that this node powers off")
	}
}
