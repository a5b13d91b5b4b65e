package plan

import (
	"cmp"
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

// The update has a machine of its own, since a boot may start a trial in any state of the operation,
// or with none. This file runs that machine, and has what the operation does meanwhile.

func (m *machine) update() model.Update { return m.updater.Update }

// advanceUpdate tells the update machine what the ledger wants, and the ledger what has come of it.
func (m *machine) advanceUpdate() {
	up := m.updater
	up.Facts = update.Facts{
		Config: m.in.Config, Wish: m.ledger.Wish(), Attempts: m.in.Attempts, Download: m.in.Download, Node: nodeOnTrial{m},
		Restored: rule.Open(), Writable: hold.SaveFailure(m.in.SaveErr), Recorded: m.mayWriteSlot, Compared: hasReadCopy(m.in.Cluster), Mistake: hold.BadConfig(m.in.Config.Mistake),
		GoingDown: m.isIn(model.Hurrying, model.Acting, model.Acted) || m.requests().Any(request.HasDeadline), Irrevocable: m.irrevocable(),
	}
	if awaitsCopy(*m.record, m.in.Cluster) {
		up.Restored = m.whyUnreadable()
	}
	if m.ledger.Cancelled {
		up.Cancel()
	}
	if m.ledger.Last(func(r model.Request) bool { return r.List == model.RollbackList && !r.IsOpen() }) != nil {
		up.GiveUpReboot()
	}
	m.updating = up.Advance()
	m.takeResults()
	if op := m.record.Op; op != nil && up.Update.State == model.UpdateProving { // the first step has run it
		op.Hooks = rule.AppendNew(op.Hooks, model.RunAfterBoot)
	}
	if !update.AwaitsIdentity(up.Update) {
		m.ledger.FollowTrial(update.OnTrial(up.Update))
	}
	m.warnings.Add(rule.All(m.updating.Warnings, m.ledger.IgnoredImage(m.in.Device, up.IsStaging())))
}

func (m *machine) takeResults() {
	for _, result := range m.updater.Results {
		m.ledger.TakeResult(result, m.shareResult(result))
	}
	m.updater.Results = nil
}

// shareResult gives a reboot the outcome of the trial that it has started. It returns the ID of the way back that the update must wait for.
func (m *machine) shareResult(result model.ReleaseResult) (operationID string) {
	op := m.record.Op
	if op == nil || op.Outcome == "" {
		return ""
	}
	followsBoot := m.isIn(model.Recovering) && (m.booted || update.SuspendsOperations(m.in.Record.Update) || update.IsOnTrial(m.in.Record.Update))
	switch result.Event {
	case model.ReleasePassed:
		op.Hooks = append(op.Hooks, model.RunAfterBoot)
		if op.Outcome == model.Failed && (op.Booted || op.Kind == ds.Update) {
			m.setOutcome(model.Succeeded, "")
		}
	case model.ReleaseAlreadyRuns: // it shares the fate of an update that the node is still coming back from
		if op.Kind != ds.Update || op.Outcome != model.Succeeded {
			return ""
		}
	case model.ReleaseFailed, model.ReleaseFailedWithoutAPI, model.ReleaseStranded:
		if !followsBoot {
			return ""
		}
		m.setOutcome(model.Failed, "the update to "+result.Version+" has failed: "+result.Cause)
	}
	return op.ID
}

func (m *machine) trialSuspendsOperations() bool {
	return update.SuspendsOperations(m.update()) && !m.isIn(model.Hurrying, model.Acting, model.Acted)
}

// duringTrial keeps the node's cordon and its turn as they are, and has the requests wait.
func (m *machine) duringTrial() (activity, trigger) {
	a := m.newActivity(ds.Recovering)
	if m.isReturning() {
		a = m.returningActivity()
		a.turn.halted = m.failedDrivers
	}
	switch u := m.update(); {
	case update.AwaitsIdentity(u):
		a.phase = ds.Recovering
	case update.IsRollingBack(u):
		a.phase = ds.RollingBack
	default:
		a.phase = ds.OnTrial
	}
	a.verdict.Add(m.updating.Waiting)
	a.cordon = cordonAfterTrialBoot(m.update(), m.record.Op, m.self())
	a.stopsTimeout = true
	return a, stay
}

// stayOutAfterTrial is the way back of a node that has not left a failed version. A request may be the cure.
func (m *machine) stayOutAfterTrial(a activity) (activity, trigger) {
	a.verdict.Add(m.updater.WhyOut())
	if u := m.update(); update.IsRollingBack(u) {
		a.phase = ds.RollingBack
	} else {
		a.trouble = u.Running.Cause
	}
	a.turn.halted = m.failedDrivers
	a.cordon = cordonAfterTrialBoot(m.update(), m.record.Op, m.self())
	a.stalled = true
	return m.considerNextOperation(a)
}

// beginStayingOut makes up an operation for a node that is stranded while it is at work. Its way back sets the
// cordon, and lifts it once the stranding ends. It takes no turn: nothing is drained, and a peer may have the only one.
func (m *machine) beginStayingOut(activity) {
	m.record.Op = m.newOperation()
	m.record.Op.Kind = ds.Update
	m.setOutcome(model.Failed, m.update().Running.Cause)
}

// cordonAfterTrialBoot sets the cordon of a stranded node, and puts any back that someone has lifted.
func cordonAfterTrialBoot(u model.Update, op *model.Operation, node model.Node) cordonChange {
	if op != nil && !node.Tainted && (update.IsStranded(u) || update.WantsCordon(u) && !op.WentDownWithSite()) {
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
	if op := n.facts().Op; op.Baseline.Wait == model.WaitOverdue && !update.IsOnTrial(n.update()) {
		return rule.Waiting(rule.Node(n.self().Name), ds.ReasonNotBack, op.Message, "mend that")
	}
	if v := drain.NodeIsUp(n.facts()); !v.IsOpen() {
		return v
	}
	failedDrivers, drivers := workload.AwaitDrivers(n.facts(), n.common)
	n.failedDrivers = failedDrivers
	if !drivers.IsOpen() {
		return drivers
	}
	if v := drain.BackUnderCordon(n.facts(), n.common); !v.IsOpen() {
		return v
	}
	journal := model.Operation{ID: "the trial", Kind: ds.Update} // the trial's next state notes the success
	return n.common.RunHook(model.RunAfterBoot, n.in.Config, &journal)
}

func (n nodeOnTrial) IsReturning() bool { return n.isReturning() }

func (n nodeOnTrial) IsIdle() bool { return n.isIn(model.Idle) }

// HasVM leaves out a VMI that is being deleted: its guest has ended with the boot, and a broken KubeVirt may never say so.
func (n nodeOnTrial) HasVM() bool {
	return slices.ContainsFunc(n.cluster.KubeVirt.VMIs, func(vmi model.VMI) bool { return vmi.Node == n.self().Name && !vmi.Deleting })
}

func (n nodeOnTrial) HasJoined() bool { return n.cluster.SelfSynced && n.self().BootID == n.in.BootID }

func (n nodeOnTrial) IsAbsent() bool {
	return n.cluster.SelfSynced && slices.Contains(n.record.EarlierBoots, n.self().BootID)
}

func (n nodeOnTrial) Datastore() (seen model.Datastore) {
	if !n.HasJoined() || !n.self().IsControlPlane() {
		return seen
	}
	seen.Kubernetes = n.self().KubeletVersion
	for _, pod := range n.cluster.Pods {
		seen.Etcd = cmp.Or(pod.EtcdVersion, seen.Etcd)
	}
	return seen
}

func (n nodeOnTrial) APIUnreachable() bool { return n.cluster.APIUnreachable }

func (n nodeOnTrial) Inhibitors(remedy string) rule.Verdict {
	return hold.Inhibitors(n.facts(), ds.Reboot, remedy)
}

// newsTimeout is how long a rollback's reboot waits for the cluster to show its halt, and the record's copy.
const newsTimeout = 5 * time.Second

type newsAwaited struct{ rule.Condition }

// MayReboot gives the failure time to reach the cluster, since the version that comes back may not find this record.
func (n nodeOnTrial) MayReboot() rule.Verdict {
	v := rule.Open()
	if !n.lastAttempt(model.SetGuard{}).Failed() {
		v.Add(awaitLiftedGuard(n.facts()))
	}
	isUntold := n.unwrittenHalts() != nil || !n.isCopied()
	if n.identity == rule.NodeOwn && isUntold && !n.clock(agentTimers).Lasted(newsAwaited{}, newsTimeout) {
		v.InProgress(rule.About(ds.KindLease, n.cluster.Lease.Ref), ds.ReasonRollingBack, "halting the version on the other nodes")
	}
	return v
}
