package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/order"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
	"github.com/zedkube/zedkube/internal/plan/update"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file joins the ledger and the operation.

// requests are those that the operation has to serve.
func (m *machine) requests() request.Set { return m.ledger.Asking() }

// acceptRequests brings the ledger in line with every source. arrivals are those of restored.
func (m *machine) acceptRequests(arrivals []model.Request) {
	l := m.ledger
	l.Facts = m.ledgerFacts()
	for _, command := range arrivals {
		l.Resubmit(command)
	}
	l.ReadDevice(m.in.Device)
	var holds []model.Hold
	if m.knowsOrders() {
		m.record.Orders = m.orders().Learn()
		holds = m.orders().TakeUp()
		m.memory.ordersRead = true
	}
	// A fresh read may be ahead of the watch, which would then show the annotation a second time.
	if m.identity == rule.NodeOwn && !m.cluster.Fresh {
		l.ReadAnnotation(m.self(), m.knowsOrders())
	}
	for _, command := range m.in.Commands {
		m.refusals = append(m.refusals, l.Submit(command))
	}
	m.noteInterventions(l.Interventions...)
	if l.Cancelled {
		m.cancelBeyondRequests()
	}
	if l.Retried {
		m.retryNow()
	}
	if op := m.record.Op; l.Waived && op != nil && op.Baseline.Wait == model.WaitOverdue {
		op.Baseline.Wait = model.WaitWaived
	}
	m.notePeerHalts()
	holds = slices.Concat(holds, m.record.PeerHalts.OnLease, m.record.PeerHalts.Lost)
	l.ApplyHolds(m.self().Name, holds, m.knowsOrders())
	l.Admit(m.serversBefore)

	m.advanceUpdate()
	l.Facts = m.ledgerFacts()
	m.syncLists()
	m.warnings.Add(l.ScreenSentinels(m.updater.NextBoot(), slices.Concat(holds, l.HaltsOf(m.self().Name))))
	m.warnings.Add(l.Admit(m.serversBefore).AsWarnings())
	l.WarnOf(m.in.Problems...)
	if l.Arrived && !m.requests().Demand().RollsBack { // that is part of the trouble
		m.record.Interrupted = false
		m.record.Leftovers = nil
	}
}

func (m *machine) serversBefore(update model.Request) rule.Verdict {
	if !m.self().IsControlPlane() && (!m.knowsOrders() || !m.cluster.PeersSynced) {
		v := rule.Open()
		v.Unknown(rule.API(), ds.ReasonReading, "reading whether a server must be updated first", "wait")
		return v
	}
	return turn.ServersBefore(m.facts(), update)
}

func (m *machine) ledgerFacts() request.Facts {
	u, op := m.update(), m.record.Op
	f := request.Facts{
		Config: m.in.Config, Clock: m.clock(agentTimers), SaveErr: m.in.SaveErr, Restored: m.record.Revision.Lineage != "",
		Irrevocable: m.irrevocable(), ActionOverdue: m.actionIsOverdue(), Stalled: m.hasSteppedAside(),
		Busy: m.isReturning() || update.BarsReturnToWork(u), HasCordoned: op != nil && (op.Cordoned || op.Stall.Count > 0), IsOut: m.hasBegun(),
	}
	if update.AwaitsDrain(u) {
		f.Staged = u.Wanted
	}
	if update.IsActivated(u) {
		f.Activated = u.Wanted
	}
	if update.IsCarriedThrough(u, m.in.Config) {
		f.CarriedThrough = u.Wanted
	}
	return f
}

// syncLists adds the plan's own lists to those of the watchers.
func (m *machine) syncLists() {
	rollouts, warnings := model.RequestList{Pending: true}, rule.Open()
	if m.identity == rule.NodeOwn {
		rollouts, warnings = rolloutRequests(m.in.Config, m.cluster, m.ledger.WantsRollouts())
		m.warnings.Add(warnings)
	}
	lists := map[string]model.RequestList{model.RolloutList: rollouts, model.RollbackList: m.updater.RollbackRequests()}
	maps.Copy(lists, m.in.Lists)
	m.ledger.Sync(lists)

	drivers := request.Rollouts{AreUnknown: rollouts.Pending}
	if problems := warnings.Warnings(); len(problems) > 0 {
		drivers.Problem = rule.Describe(problems[0])
	}
	if op := m.record.Op; op != nil && len(op.Drivers) > 0 {
		drivers.OperationID = op.ID
		drivers.AreUnknown = drivers.AreUnknown || op.Outcome == ""
	}
	m.ledger.FollowRollouts(drivers)
}

// rolloutRequests asks for a drain for each driver whose pod on this node is outdated.
// asked says that an operator has ordered the rollouts that are not automatic. The verdict has only warnings.
func rolloutRequests(config model.Config, c model.Cluster, asked bool) (model.RequestList, rule.Verdict) {
	var list model.RequestList
	v := rule.Open()
	for _, r := range config.Rollouts {
		driver := c.Driver(r.Ref)
		if driver.Problem != "" {
			v.Warn(rule.About(ds.KindDaemonSet, r.Ref), ds.ReasonBadInput, driver.Problem, "correct the DaemonSet, or the key rollouts")
		}
		if driver.Outdated() && !workload.SkipsRollout(c.Self, r) && (r.Automatic || asked) {
			list.Requests = append(list.Requests, model.Request{
				ID: driver.Revision, Origin: model.Origin{Source: model.RolloutSourcePrefix + r.String()},
				Kind: model.KindRollout, Params: model.Params{Detail: "revision " + driver.Revision},
			})
		}
	}
	return list, v
}

// cancelBeyondRequests is the rest of an operator's cancel. It gives up on a failing
// afterBoot or afterBackOut hook and a driver that is awaited, and clears the warnings of earlier trouble.
func (m *machine) cancelBeyondRequests() {
	m.memory.damagedMarks = rule.Open()
	op := m.record.Op
	if op == nil {
		m.record.Leftovers = nil
		return
	}
	if len(op.Drivers) > 0 && op.Outcome != "" {
		m.setOutcome(model.Withdrawn, "")
	}
	op.Baseline.Vitals = slices.DeleteFunc(slices.Clone(op.Baseline.Vitals), func(vital model.Vital) bool {
		return vital.Kind == ds.KindDaemonSet && slices.Contains(op.Drivers, vital.Ref)
	})
	op.Drivers = nil
	if m.isReturning() && m.lastAttempt(model.Run{Command: model.RunAfterBackOut}).Failed() {
		op.OwesBackOut = false
	}
	rollsBack := update.SuspendsOperations(m.update()) && m.in.Config.Commands[model.RunRollback] // the previous version has the hook run again
	hookFails := afterBootFails(m.facts()) && !rollsBack
	if hookFails || update.IsStranded(m.update()) { // a stranded node goes to work as it is, also if the hook has not run since a boot
		op.Hooks = append(op.Hooks, model.RunAfterBoot)
	}
	if hookFails && op.Outcome != "" {
		m.setOutcome(model.Failed, "the afterBoot hook has failed, and was given up on: "+m.lastAttempt(model.Run{Command: model.RunAfterBoot}).Err)
	}
}

// mergeRequests makes the operation serve the requests as they are now. One that
// has an outcome serves none: they wait for the next.
func (m *machine) mergeRequests() {
	op, requests := m.record.Op, m.requests()
	if op == nil || op.Outcome != "" || len(requests) == 0 {
		return
	}
	m.ledger.Serve(op.ID)
	for _, r := range requests {
		m.noteAsked(request.Published(r))
		m.noteInterventions(r.Retry.Last)
	}
	if m.isIn(model.Acting, model.Acted) {
		return
	}
	op.Kind = requests.Operation()
	if m.requests().Action(m.in.Config) == "" {
		return
	}
	if op.InMaintenance && m.ledger.Arrived { // each action in a maintenance has the hook run before it
		op.Hooks = slices.DeleteFunc(op.Hooks, func(hook model.HostCommand) bool { return hook == model.RunBeforeAction })
	}
	// A request whose action is still to run waits again, also if Complete has been published for it while another outranked it.
	m.ledger.AwaitAnswer(op.Kind)
}

func (m *machine) noteAsked(r ds.Request) {
	op := m.record.Op
	same := func(other ds.Request) bool {
		return other.Source == r.Source && other.User == r.User && other.Operation == r.Operation && slices.Equal(other.Overrides, r.Overrides)
	}
	if slices.ContainsFunc(op.Asked, same) {
		return
	}
	op.Asked = append(op.Asked, r)
	m.retryNow()
	if len(r.Overrides) > 0 {
		m.common.Announce(model.WarningEvent("Overridden", fmt.Sprintf("%s (%s) allows: %s", r.Source, r.Detail, strings.Join(r.Overrides, ", "))))
	}
}

// hasBegun reports whether the node is on its way out, and past the wait for its turn.
func (m *machine) hasBegun() bool {
	return !m.isIn(model.Idle, model.Waiting, model.Queued) && !m.isReturning()
}

// settleRequests tells the ledger how far the operation has come.
func (m *machine) settleRequests(a activity) {
	m.ledger.NoteTurn(m.hasBegun(), a.phase != ds.Blocked && a.phase != ds.WaitingForTurn && a.phase != ds.Checking)
	var wayBack request.WayBack
	switch op, finished := m.record.Op, m.finished; {
	case finished != nil:
		wayBack = request.WayBack{OperationID: finished.ID, IsOver: true}
		// Another request has taken over from a way back that had stalled. A deadline does so from a healthy one too.
		takenOver := finished.Outcome == model.Interrupted && !m.record.Interrupted && op != nil
		if finished.Outcome == model.Failed || takenOver && (!m.requests().Any(request.HasDeadline) || afterBootFails(m.facts())) {
			wayBack.Failure = finished.Message
		} else if finished.Outcome == model.Succeeded {
			wayBack.Note = finished.Message
		}
	case op != nil && op.Outcome != "":
		wayBack = request.WayBack{OperationID: op.ID, Failure: a.trouble, IsOver: a.trouble != ""}
		if op.Outcome == model.Failed { // at once, so that the halt goes before the turn does
			wayBack.Failure = op.Message
		}
	}
	if op := m.record.Op; op != nil && op.ID == wayBack.OperationID && op.Baseline.Wait == model.WaitOverdue {
		wayBack.IsOver, wayBack.HoldsPeers = true, true
	}
	var rollingBack model.Release
	if update.IsRollingBack(m.update()) {
		rollingBack = m.update().Running.Release
	}
	m.ledger.Settle(wayBack, rollingBack)
}

func (m *machine) knowsOrders() bool { return m.identity == rule.NodeOwn && m.cluster.OrdersSynced }

func (m *machine) orders() order.Orders {
	boot := order.Boot{IsOwnReboot: m.record.OwnReboot, IsFirstLook: !m.in.Memory.ordersRead}
	if len(m.record.EarlierBoots) > 0 {
		boot.Since = m.record.FirstSeenUptime
	}
	orders := order.Orders{
		Ledger: m.ledger, Cluster: m.cluster, Boot: boot, Clock: m.clock(agentTimers), Queue: m.common,
		Heartbeats: m.in.Config.Heartbeat > 0, Members: m.in.Members, Known: m.record.Orders,
	}
	if u := m.update(); u.Identity == model.IdentityRead {
		orders.Running = u.Running
	}
	return orders
}

// reportToOrders tells each Order how this node stands. It returns what must be watched for that.
func (m *machine) reportToOrders(a activity) order.Needs {
	if !m.knowsOrders() {
		return order.Needs{}
	}
	poweringOff := m.hasBegun() && m.record.Op.Kind == ds.Shutdown && (a.poweringOff || m.mayBeActing() || m.isIn(model.Leaving))
	isOut := m.hasBegun() || m.isReturning() || m.trialSuspendsOperations() || m.self().CordonedByAgent()
	needs, warnings := m.orders().Report(order.Activity{
		Verdict: a.verdict, Unstaged: m.updating.Deferred, PoweringOff: poweringOff, AtWork: !isOut && m.self().Ready,
		Operation: m.facts().Op, LossTimeout: m.in.Config.StallTimeout,
		Lost: func(baseline model.Baseline) rule.Verdict {
			if !m.knowsCluster() {
				return m.whyUnreadable()
			}
			return drain.Lost(m.facts(), m.common, baseline, a.checksHealth)
		},
	})
	m.warnings.Add(warnings)
	return needs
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
