// Package workload is about what runs on the node: VMs, pods and drivers. For each it has the gate that finds
// the work, the steps that do it, and those that undo it.
package workload

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/storage"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Work is what stands between this node and a finished drain.
type Work struct {
	Storage storage.Work
	Offline OfflineWork
	VMs     VMWork
	Pods    PodWork
	// MovingVolumes names the volumes that this node owns, and whose pods are to move to a peer.
	MovingVolumes []string
}

// node is the facts, with what the storage has found.
type node struct {
	rule.Facts
	storage storage.Work
}

// actor is a node for the rules that take steps. On the way back it has no work.
type actor struct {
	*node
	Journal  *model.Operation
	Queue    *rule.Queue
	backends storage.Backends
	work     Work
}

func newActor(a rule.Actor, backends storage.Backends, work Work) *actor {
	return &actor{node: &node{Facts: a.Facts, storage: work.Storage}, Journal: a.Journal, Queue: a.Queue, backends: backends, work: work}
}

// Survey finds the work. Storage comes first, since a volume that goes offline
// changes what happens to the VMs and pods that use it.
func Survey(facts rule.Facts, backends storage.Backends) (Work, rule.Verdict) {
	storageWork, storageVerdict := backends.Check(facts)
	f := &node{Facts: facts, storage: storageWork}
	vmWork, vmVerdict := vms(f)
	podWork, podVerdict := pods(f, vmWork)
	offlineWork, offlineVerdict := offline(f, podWork)
	moving, ownerVerdict := awaitNewOwners(f, podWork)
	work := Work{Storage: storageWork, Offline: offlineWork, VMs: vmWork, Pods: podWork, MovingVolumes: moving}
	return work, rule.All(storageVerdict, vmVerdict, podVerdict, offlineVerdict, ownerVerdict)
}

// QueueReads asks what the next Survey needs to know: what can be scaled, and what would be admitted again.
func (w Work) QueueReads(q *rule.Queue, operationID string) {
	for _, read := range w.Offline.Reads {
		action := model.ReadScale{Workload: read.Owner}
		if read.Repeat {
			q.Poll(action, operationID, rule.MaxBackoff)
		} else {
			q.RunToSuccess(action, operationID, rule.MaxBackoff)
		}
	}
	for _, dryRun := range slices.Concat(w.VMs.DryRuns, w.Pods.dryRuns) {
		q.Poll(dryRun, operationID, time.Minute)
	}
}

// Forecast lists what the drain will do to each object.
func (w Work) Forecast() []model.Item {
	return slices.Concat(w.Storage.Forecast, w.VMs.Forecast, w.Pods.Forecast, w.Offline.Forecast)
}

// Progress counts what is left.
func (w Work) Progress() ds.Progress {
	return ds.Progress{
		VMs:      len(w.VMs.Migrate) + len(w.VMs.Evacuate) + len(w.VMs.Stop) + w.VMs.Unsettled + w.VMs.StoppedLaunchers,
		Pods:     len(w.Pods.Evict) + len(w.Pods.EvictLast) + len(w.Pods.Remake) + len(w.Pods.HeldBack) + len(w.Pods.Transfers),
		Rebuilds: w.Storage.Rebuilds,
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

// dryRunValidFor is how old the dry run of a VMI's or a pod's creation may be when that is stopped.
const dryRunValidFor = 5 * time.Second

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
	v.Add(backends.Detached(f, work.Storage, storage.Users{Staying: work.Pods.KeptClaims}))
	v.Add(work.Pods.Budgets.Check(work.Pods.InstanceManagers))
	obstacle.Blocks = v.BlocksOn(rule.About(kind, ref))
	for _, item := range work.Forecast() {
		if item.Kind == kind && item.Ref == ref {
			obstacle.Fate = item.Fate
		}
	}
	for _, move := range work.VMs.Migrate {
		if kind == ds.KindVM && move.VMI.Ref == ref {
			obstacle.Targets = rule.Hash(move.Targets...)
		}
	}
	return obstacle
}
