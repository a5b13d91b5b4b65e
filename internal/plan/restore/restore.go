// Package restore puts the node back to work, after a boot or to back out. It
// goes by the marks in the cluster, so it can clean up after a lost record. Of
// model.Changes only the stopped VMs and the copied volumes have such marks.
package restore

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/rollout"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Task is one part of the way back. They are done in this order.
type Task int

// The tasks.
const (
	AwaitNode      Task = iota // the boot, the drivers and the afterBoot hook
	Uncordon                   // lift the agent's own cordon
	AwaitStorage               // Longhorn's instance managers, before any volume attaches
	StartWorkloads             // and see the agent's migrations and evacuations end, which began with the first task
	AwaitRecovery              // of this node's replicas, and of the pods that it has evicted
	TidyUp                     // remove extra copies, and check that no mark is left
	Done
)

// Progress is how far the way back has come.
type Progress struct {
	Task    Task
	Verdict rule.Verdict
	// FailedDrivers lists the releases of drivers that do not become ready.
	FailedDrivers []string
	// StorageIsUp is set, in the task Uncordon, if volumes can attach already.
	StorageIsUp bool
	// GivenUp has, in the task Done, the warnings of what has not recovered in time.
	GivenUp []ds.Blocker
	// Memory is for the next call of Advance.
	Memory gate.Memory
}

// Needed reports whether anything may have to be undone.
func Needed(f gate.Facts) bool {
	return f.Op.Cordoned || f.Op.StorageDown || f.Op.Inherited || f.Cluster.Self.CordonedByAgent()
}

// MayUncordonAtOnce reports whether there is neither a boot nor a driver to wait
// for. Lifting the cordon then needs nothing but the Node.
func MayUncordonAtOnce(f gate.Facts) bool { return !bootedCordoned(f) && len(f.Op.Drivers) == 0 }

// MayUncordonWhileReading reports whether the cordon waits for nothing but the node being up, and it is. The first
// read of a large site's volumes takes seconds, and has no say in that, unless pods are to be kept off until storage is up.
func MayUncordonWhileReading(f gate.Facts) bool {
	waitsForMore := len(f.Op.Drivers) > 0 || f.Op.HookDue(model.RunAfterBoot, f.Config) || MayKeepPodsOff(f)
	return !waitsForMore && f.Cluster.NodeHealthSynced && gate.NodeIsUp(f).IsOpen()
}

// bootedCordoned reports whether the node has booted since it was taken out.
// The mark has the boot ID of the cordon, and tells this even without a record.
func bootedCordoned(f gate.Facts) bool {
	cordonedIn, marked := f.Cluster.Self.Annotations[model.CordonAnnotation]
	if marked {
		return f.Op.Booted || cordonedIn != f.BootID
	}
	return f.Op.Booted && f.Op.Cordoned
}

type restorer struct {
	gate.Facts
	// journal is the record's operation, which may be changed. Facts.Op is its copy from before.
	journal *model.Operation
	queue   *rule.Queue
}

// Advance queues the next steps, and takes what has been undone out of journal,
// which is the operation in the record. The whole cluster must be synced.
func Advance(f gate.Facts, journal *model.Operation, q *rule.Queue) Progress {
	r := restorer{Facts: f, journal: journal, queue: q}
	v := rule.All(r.endMigrations(), r.cancelEvacuations(), EndStorageEviction(f, q))

	failedDrivers, node := r.awaitNode()
	v.Add(node)
	if !node.IsOpen() {
		return Progress{Task: AwaitNode, Verdict: v, FailedDrivers: failedDrivers}
	}
	journal.Drivers = nil

	storage := r.awaitStorage()
	if f.Cluster.Self.CordonedByAgent() {
		v.InProgress(rule.Node(f.Self()), ds.ReasonRestoring, "lifting the cordon")
		return Progress{Task: Uncordon, Verdict: v, StorageIsUp: storage.IsOpen()}
	}
	v.Add(storage)
	if !storage.IsOpen() {
		return Progress{Task: AwaitStorage, Verdict: v}
	}

	v.Add(r.startVMs())
	v.Add(r.scaleUp())
	v.Add(r.recreateVMIs())
	v.Add(r.recreatePods())
	v.Add(r.startVMsOfOffPeers())
	if !v.IsOpen() {
		return Progress{Task: StartWorkloads, Verdict: v}
	}

	memory, recovered := r.awaitRecovery()
	v.Add(recovered)
	if !v.IsOpen() {
		return Progress{Task: AwaitRecovery, Verdict: v, Memory: memory}
	}

	v.Add(r.removeCopies())
	if v.IsOpen() {
		v.Add(r.awaitFreshRead())
	}
	if !v.IsOpen() {
		return Progress{Task: TidyUp, Verdict: v}
	}
	return Progress{Task: Done, Verdict: v, GivenUp: recovered.Warnings()}
}

func (r *restorer) awaitNode() (failedDrivers []string, v rule.Verdict) {
	booted := bootedCordoned(r.Facts)
	if booted {
		v = gate.NodeIsUp(r.Facts)
		if !v.IsOpen() {
			return nil, v
		}
	}
	failedDrivers, v = rollout.AwaitDrivers(r.Facts, r.queue)
	if booted && v.IsOpen() {
		v.Add(r.queue.RunHook(model.RunAfterBoot, r.Config, r.journal))
	}
	return failedDrivers, v
}

// awaitRecovery is only a reason to keep the turn. A shutdown may be the last
// thing that the battery allows, and cannot wait for it.
func (r *restorer) awaitRecovery() (memory gate.Memory, v rule.Verdict) {
	if !r.TurnOf(r.Self()).Held() || r.Demand.StaysDown {
		return gate.Memory{}, rule.Open()
	}
	v = rule.Open()
	if r.Op.StorageDown || r.Op.Cordoned { // a cordon alone fails a replica whose volume attaches elsewhere
		memory, v = gate.OwnReplicas(r.Facts)
	}
	if r.Op.State == model.Recovering {
		v.Add(gate.EvictedPodsServe(r.Facts))
	}
	return memory, v
}

// MayKeepPodsOff reports whether the node has come up with its whole site, and has not taken new pods since.
func MayKeepPodsOff(f gate.Facts) bool {
	self := f.Cluster.Self
	return f.Op.WentDownWithSite() && (self.CordonedByAgent() || self.Tainted)
}

// awaitStorage is open once the volumes of what is still to be started can attach.
func (r *restorer) awaitStorage() rule.Verdict {
	isHalted := func(vm model.VM) bool { return vm.StoppedBy(r.Self()) && vm.RunStrategy == model.RunHalted }
	stopped := slices.ContainsFunc(r.Cluster.KubeVirt.VMs, isHalted) || len(r.journal.Deleted) > 0 || len(r.journal.Scaled) > 0 || len(r.journal.SavedPods) > 0
	if r.Op.StorageDown && (stopped || MayKeepPodsOff(r.Facts)) {
		return gate.InstanceManagersUp(r.Facts)
	}
	return rule.Open()
}

type freshlyRead struct{ rule.Condition }

// awaitFreshRead reads the cluster afresh once, if this agent has sent a
// change that its watches may not show yet.
func (r *restorer) awaitFreshRead() rule.Verdict {
	if !r.queue.HasTried(model.VerbMigrate, model.VerbSetRunStrategy, model.VerbSetReplicas, model.VerbEvictStorage) && len(r.journal.Evacuated) == 0 {
		return rule.Open()
	}
	if r.Clock.Latch(freshlyRead{}, r.queue.HasFreshRead()) {
		r.queue.UseFreshRead()
		return rule.Open()
	}
	return r.queue.Confirm(model.ScopeAll)
}

// restoreEach leaves in a list of the journal only what is not back yet.
func restoreEach[T model.SavedVMI | model.SavedPod](journalled *[]T, restore func(T) rule.Verdict) rule.Verdict {
	v := rule.Open()
	var left []T
	for _, saved := range *journalled {
		back := restore(saved)
		v.Add(back)
		if !back.IsOpen() {
			left = append(left, saved)
		}
	}
	*journalled = left
	return v
}
