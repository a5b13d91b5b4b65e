package plan

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/hold"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// An update's trial has its own states, in package update, since a boot may start one in
// any state of the operation, or with none. This file is what the operation does meanwhile.

func (m *machine) trialSuspendsOperations() bool {
	return update.SuspendsOperations(m.record.Trial) && !m.isIn(model.Hurrying, model.Acting, model.Acted)
}

// duringTrial stands in for every handler. The node keeps its cordon and its turn, and requests wait.
func (m *machine) duringTrial() (activity, trigger) {
	trial := m.record.Trial
	a := m.newActivity(ds.Recovering)
	if m.isReturning() {
		a = m.returningActivity()
		a.turn.halted = m.failedDrivers
	}
	switch {
	case trial.VersionUnread:
		a.phase = ds.Recovering
	case update.IsOnTrial(trial):
		a.phase = ds.OnTrial
	default:
		a.phase = ds.RollingBack
	}
	a.verdict.Add(m.updating.Trial)
	if a.verdict.IsOpen() { // it has begun again in this decision
		a.verdict.InProgress(rule.Node(m.self().Name), ds.ReasonOnTrial, "the trial of "+trial.Version+" begins")
	}
	a.cordon = m.cordonAfterTrialBoot()
	a.stopsTimeout = true
	return a, stay
}

// stayOutAfterTrial stands in for the way back of a node that has not left a failed version. A request may be the cure.
func (m *machine) stayOutAfterTrial(a activity) (activity, trigger) {
	a.verdict.Add(update.Stranded(m.record.Trial))
	if a.verdict.IsOpen() {
		a.phase = ds.RollingBack
		a.verdict.InProgress(rule.Node(m.self().Name), ds.ReasonRollingBack, "waiting to drain the node for the rollback's reboot")
	} else {
		a.trouble = update.StrandingOf(m.record.Trial).Cause
	}
	a.cordon = m.cordonAfterTrialBoot()
	a.stalled = true
	return m.considerNextOperation(a)
}

// beginStayingOut makes up an operation for a node that is stranded while it is at work. Its way back sets the
// cordon, and lifts it once the stranding ends. It takes no turn: nothing is drained, and a peer may have the only one.
func (m *machine) beginStayingOut(activity) {
	m.record.Op = m.newOperation()
	m.record.Op.Kind = ds.Update
	m.setOutcome(model.Failed, update.StrandingOf(m.record.Trial).Cause)
}

// cordonAfterTrialBoot sets the cordon of a stranded node, and puts any back that someone has lifted.
func (m *machine) cordonAfterTrialBoot() cordonChange {
	trial, op := m.record.Trial, m.record.Op
	if op == nil || m.self().Tainted {
		return leaveCordon
	}
	if update.IsStrandedOut(trial) || update.WantsCordon(trial) && !op.WentDownWithSite() {
		return setCordon
	}
	return leaveCordon
}

// nodeOnTrial implements update.Node.
type nodeOnTrial struct{ *machine }

func (n nodeOnTrial) Health() rule.Verdict {
	if !n.knowsCluster() {
		return n.whyUnreadable()
	}
	if v := drain.NodeIsUp(n.facts()); !v.IsOpen() {
		return v
	}
	failedDrivers, drivers := workload.AwaitDrivers(n.facts(), n.common)
	n.failedDrivers = failedDrivers
	if !drivers.IsOpen() {
		return drivers
	}
	journal := model.Operation{ID: "trial at " + n.record.Trial.Since.String(), Kind: ds.Update} // the trial's next state notes the success
	return n.common.RunHook(model.RunAfterBoot, n.in.Config, &journal)
}

func (n nodeOnTrial) AfterBootFails() bool {
	return n.lastAttempt(model.Run{Command: model.RunAfterBoot}).Failed()
}

// MayBeAtWork is false for a node that is still drained, and for one whose kubelet has not started in this boot.
func (n nodeOnTrial) MayBeAtWork() bool {
	node := n.self()
	if n.cluster.SelfSynced && slices.Contains(n.record.EarlierBoots, node.BootID) {
		return false
	}
	hasVM := slices.ContainsFunc(n.cluster.KubeVirt.VMIs, func(vmi model.VMI) bool { return vmi.Node == node.Name })
	return !n.record.Trial.Drained || hasVM
}

func (n nodeOnTrial) HasJoined() bool { return n.cluster.SelfSynced && n.self().BootID == n.in.BootID }

func (n nodeOnTrial) Inhibitors(remedy string) rule.Verdict {
	return hold.Inhibitors(n.facts(), ds.Reboot, remedy)
}

// haltWriteTimeout is how long a rollback's reboot waits for the Lease to show its halt.
const haltWriteTimeout = 5 * time.Second

type haltAwaited struct{ rule.Condition }

// MayReboot gives the halt time to reach the Lease: an agent of the first release would not write it after the boot.
func (n nodeOnTrial) MayReboot() rule.Verdict {
	v := rule.Open()
	if !n.lastAttempt(model.SetGuard{}).Failed() {
		v.Add(n.awaitLiftedGuard())
	}
	isUnwritten := func(owed model.Halt) bool { return !slices.ContainsFunc(n.writtenHalts(), owed.Equal) }
	if n.identity == rule.NodeOwn && slices.ContainsFunc(n.record.Halts, isUnwritten) && !n.clock(agentTimers).Lasted(haltAwaited{}, haltWriteTimeout) {
		v.InProgress(rule.About(ds.KindLease, n.cluster.Lease.Ref), ds.ReasonRollingBack, "halting the version on the other nodes")
	}
	return v
}

func (n nodeOnTrial) IsGoingDown() bool {
	return n.isIn(model.Hurrying, model.Acting, model.Acted) || n.requests().Any(request.HasDeadline)
}
