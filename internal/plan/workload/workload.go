// Package workload is about what runs on the node: VMs, pods and drivers. For each it has the gate that finds
// the work, the steps that do it, and those that undo it.
package workload

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/storage"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Work is what stands between this node and a finished drain.
type Work struct {
	storage storage.Work

	moves       []move
	evacuations []evacuation
	stops       []stop
	// aborts are the agent's own migrations of VMIs that are to stop after all.
	aborts []model.Migration
	// unsettled counts the VMIs that can be neither moved nor stopped yet: they are
	// starting, arriving or leaving, or their stop waits for a migration or a dry run.
	unsettled int
	// stoppedLaunchers counts the launchers without a VMI, once the drain has stopped
	// some VM. Nothing says whose they were, so they are taken for those VMs'.
	stoppedLaunchers int
	// Crowded is set before the drain, if the VMIs to migrate cannot fit beside those that the peers have.
	Crowded bool

	pods    podPlans
	budgets budgets
	// replacements are the Deployments whose pods wait for a successor.
	replacements []replacement
	// jobsAwaited becomes Operation.JobsAwaited once the node is cordoned.
	jobsAwaited map[string]time.Duration
	// budgetBlocksStops is set while a budget does not allow for a pod that goes later or stays.
	budgetBlocksStops bool
	// keptClaims belong to pods that stay, so their volumes will not detach.
	keptClaims map[model.Ref]bool
	scaleDowns []scaleDown
	// MovingVolumes names the volumes that this node owns, and whose pods are to move to a peer.
	MovingVolumes []string

	reads    []read
	forecast rule.Forecast
}

// read is a step that the next Survey needs the answer to. With an interval it is repeated even after a success.
type read struct {
	action   model.Action
	interval time.Duration
}

// node is the facts, with the work that has been found. On the way back there is none.
type node struct {
	rule.Facts
	Work
}

// surveyor is a node for the gates, which add to its work and its verdict.
type surveyor struct {
	*node
	verdict    rule.Verdict
	vms        map[model.Ref]model.VM
	migrations map[model.Ref][]model.Migration // by VMI
	launchers  map[string]model.Pod            // on this node, by the VMI's UID
}

// actor is a node for the rules that take steps.
type actor struct {
	*node
	Journal  *model.Operation
	Queue    *rule.Queue
	backends storage.Backends
}

func newActor(a rule.Actor, backends storage.Backends, work Work) *actor {
	return &actor{node: &node{a.Facts, work}, Journal: a.Journal, Queue: a.Queue, backends: backends}
}

// Survey finds the work. Storage comes first, since a volume that goes offline
// changes what happens to the VMs and pods that use it.
func Survey(f rule.Facts, backends storage.Backends) (Work, rule.Verdict) {
	storageWork, v := backends.Check(f)
	s := surveyor{node: &node{f, Work{storage: storageWork, budgets: newBudgets(f), forecast: storageWork.Forecast}}, verdict: v}
	s.planVMs()
	s.planPods()
	s.planOffline()
	s.awaitNewOwners()
	return s.Work, s.verdict
}

// QueueReads asks what the next Survey needs to know: what can be scaled, and what would be admitted again.
func (w Work) QueueReads(q *rule.Queue, operationID string) {
	for _, read := range w.reads {
		if read.interval > 0 {
			q.Poll(read.action, operationID, read.interval)
		} else {
			q.RunToSuccess(read.action, operationID, rule.MaxBackoff)
		}
	}
}

// Room is closed while the storage cannot spare this node.
func (w Work) Room() rule.Verdict { return w.storage.Room }

// StillServes reports whether a VM or a pod has to stay for a while: for the storage, a migration, a job, a successor or a budget.
func (w Work) StillServes() bool {
	budgetBlocks := w.budgetBlocksStops || !w.budgets.check(w.pods.at(first, evict)).IsOpen()
	return !w.storage.Clear || budgetBlocks || len(w.moves)+len(w.evacuations)+len(w.replacements)+len(w.pods.at(first, await)) > 0
}

// Forecast lists what the drain will do to each object.
func (w Work) Forecast() []model.Item { return w.forecast }

// Progress counts what is left.
func (w Work) Progress() ds.Progress {
	return ds.Progress{
		VMs:      len(w.moves) + len(w.evacuations) + len(w.stops) + w.unsettled + w.stoppedLaunchers,
		Pods:     len(w.pods.at(first)) + len(w.pods.at(afterItsUsers)) + len(w.pods.at(withStops, evict, remake)),
		Rebuilds: w.storage.Rebuilds,
	}
}

// Retirement blocks on what has been stopped, and only this node would bring back.
func Retirement(f rule.Facts) rule.Verdict {
	v := rule.Open()
	if !f.Demand.Retires {
		return v
	}
	for _, vm := range f.Cluster.KubeVirt.VMs {
		if vm.StoppedBy(f.Self()) && !vm.Mark.Elsewhere {
			v.Block(rule.About(ds.KindVM, vm.Ref), ds.ReasonCannotMove, "it has been stopped, and only this node would start it again",
				"give the node back and move the VM, or delete it")
		}
	}
	for _, saved := range f.Op.SavedPods {
		v.Block(rule.About(ds.KindPod, saved.Ref), ds.ReasonPodStays, "it has been stopped, and only this node would make it again",
			"give the node back, and then run the pod elsewhere or delete it")
	}
	return v
}

// The dry run of a VMI's or a pod's creation is repeated before the drain, and must be fresh when that is stopped.
const (
	dryRunEvery    = time.Minute
	dryRunValidFor = 5 * time.Second
)

// awaitAdmission is open if the dry run of the subject's creation has just succeeded. The admitter is what to check if it fails.
func (d *actor) awaitAdmission(dryRun model.Action, subject rule.Subject, stopping ds.Reason, admitter string) rule.Verdict {
	d.Queue.Poll(dryRun, d.Op.ID, dryRunValidFor)
	v := rule.Open()
	switch last := d.LastAttempt(dryRun); {
	case last.Failed():
		v.Wait(subject, ds.ReasonCannotRestart, "it is not stopped while the dry run of its creation fails: "+last.Err, "it is tried again by itself; check "+admitter)
	case !last.Succeeded() || d.Clock.Passed(last.Ended+dryRunValidFor):
		v.InProgress(subject, stopping, "it is stopped after a dry run of its creation")
	}
	return v
}

// ObstacleOf says whether a gate or one of the drain's last steps would wait for the object, and what the drain would do to it.
func ObstacleOf(f rule.Facts, backends storage.Backends, kind ds.Kind, ref model.Ref) (obstacle model.Obstacle) {
	work, v := Survey(f, backends)
	v.Add(backends.Detached(f, work.storage, storage.Users{Staying: work.keptClaims}))
	v.Add(work.budgets.check(work.pods.at(afterDetach)))
	for _, r := range work.replacements { // a drain stalls on their budgets only once the replacement has failed
		v.Add(work.budgets.check(r.pods))
	}
	obstacle.Blocks = v.BlocksOn(rule.About(kind, ref))
	for _, item := range work.Forecast() {
		if item.Kind == kind && item.Ref == ref {
			obstacle.Fate = item.Fate
		}
	}
	for _, move := range work.moves {
		if kind == ds.KindVM && move.VMI.Ref == ref {
			obstacle.Targets = rule.Hash(move.Targets...)
		}
	}
	return obstacle
}
