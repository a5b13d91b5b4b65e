package workload

import (
	"math"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/storage"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Drain goes through the phases of a cordoned node, and stops at the first that has
// something left. Its verdict leaves out what the gates have said already.
func Drain(a rule.Actor, backends storage.Backends, work Work) (ds.Phase, rule.Verdict) {
	d := newActor(a, backends, work)
	// A VM that had to stop does not wait for the rest of the drain to start on a peer.
	restarts := rule.Open()
	if !d.Mode.StopsEverything() {
		restarts = StartVMsElsewhere(d.Facts, d.Queue)
	}
	copies := rule.Open()
	for _, step := range work.Storage.Steps {
		copies.Add(step(a))
	}
	moves := d.moveVMs()
	v := rule.All(restarts, copies, moves)
	if !work.Storage.Clear {
		return ds.WaitingForReplicas, v
	}

	moving := !moves.IsOpen() || work.VMs.Unsettled > 0
	// A transfer may pass through any other pod here, such as an ingress or CDI's proxy.
	transferring := len(work.Pods.Transfers) > 0
	evictions := rule.Open()
	if !transferring {
		evictions = d.evict(work.Pods.Evict, d.evictionAllowance())
	}
	v.Add(evictions)
	if moving {
		return ds.MigratingVMs, v
	}
	if !evictions.IsOpen() || work.Pods.BudgetBlocksStops || transferring {
		return ds.EvictingPods, v
	}

	// Downtime starts last, when nothing else can hold the node up. The volumes of a VM that
	// has just stopped are among the others, since nothing lists its claims any more.
	if !d.Mode.StopsEverything() && work.VMs.StoppedLaunchers == 0 {
		others := backends.Detached(d.Facts, work.Storage, storage.Users{Staying: work.Pods.KeptClaims, Later: claimsThatStopLast(work)})
		if !others.IsOpen() {
			return ds.DetachingVolumes, rule.All(v, others)
		}
	}
	for _, share := range work.Pods.Budgets.SharesOf(work.Pods.Staying) {
		d.noteBudget(share.Budget)
	}
	v.Add(d.stopVMs())
	v.Add(d.scaleDown())
	v.Add(d.evict(work.Pods.EvictLast, unpaced))
	v.Add(d.saveAndEvict())
	v.Add(d.awaitHeldBackPods())
	if !v.IsOpen() || work.VMs.StoppedLaunchers > 0 {
		return ds.StoppingVMs, v
	}

	v = d.awaitDetached()
	if !v.IsOpen() {
		return ds.DetachingVolumes, v
	}
	return ds.DetachingVolumes, rule.All(v, d.evictInstanceManagers())
}

func (d *actor) awaitDetached() rule.Verdict {
	return d.backends.Detached(d.Facts, d.storage, storage.Users{Staying: d.work.Pods.KeptClaims, AllStopped: true})
}

func (d *actor) awaitHeldBackPods() rule.Verdict {
	v := rule.Open()
	for _, pod := range d.work.Pods.HeldBack {
		v.InProgress(rule.About(ds.KindPod, pod.Ref), ds.ReasonEvicting, "it goes after the VMs and pods that need it")
	}
	return v
}

func (d *actor) evictInstanceManagers() rule.Verdict {
	pods := d.work.Pods
	if len(pods.InstanceManagers) == 0 {
		return rule.Open()
	}
	d.Journal.StorageDown = true
	return rule.All(pods.Budgets.Check(pods.InstanceManagers), d.evict(pods.InstanceManagers, unpaced))
}

func claimsThatStopLast(work Work) map[model.Ref]bool {
	claims := map[model.Ref]bool{}
	for _, stop := range work.VMs.Stop {
		for _, claim := range stop.VMI.Claims {
			claims[claim] = true
		}
	}
	shared := map[string]bool{}
	for _, pod := range slices.Concat(work.Pods.EvictLast, work.Pods.Remake, work.Pods.HeldBack) {
		shared[pod.SharedVolume] = true
		for _, claim := range pod.Claims {
			claims[claim] = true
		}
	}
	for claim, volume := range work.Storage.Claims {
		if shared[volume] {
			claims[claim] = true
		}
	}
	for _, volume := range work.Storage.Offline {
		claims[volume.Claim] = true
	}
	return claims
}

// cordonTimeout is how long the pods of a node with a deadline are spared for the sake of its cordon.
const cordonTimeout = 2 * time.Second

type cordonAwaited struct{ rule.Condition }

// Hurry stops every VM and pod at once, for a shutdown with a deadline. Its verdict is open when the node is empty.
func Hurry(a rule.Actor, backends storage.Backends, work Work, gates rule.Verdict) (ds.Phase, rule.Verdict) {
	if a.SaveErr != "" { // only the record could bring those back
		stops := slices.Clone(work.VMs.Stop)
		work.VMs.Stop = slices.DeleteFunc(stops, func(stop Stop) bool { return stop.VMI.IsOwnerless() })
	}
	d := newActor(a, backends, work)
	v := rule.All(gates, d.moveVMs(), d.stopVMs())

	self := d.Cluster.Self
	if !self.Unschedulable && !self.Tainted && !d.Clock.Lasted(cordonAwaited{}, cordonTimeout) {
		v.InProgress(rule.Node(self.Name), ds.ReasonEvicting, "cordoning the node")
		return ds.Cordoning, v
	}
	v.Add(d.evict(work.Pods.Evict, unpaced))
	v.Add(d.saveAndEvict())
	v.Add(d.awaitHeldBackPods())
	if !v.IsOpen() {
		return ds.StoppingVMs, v
	}
	return ds.DetachingVolumes, rule.All(v, d.awaitDetached())
}

// Migrations set the length of a drain, and each needs the scheduler and a
// kubelet to start its target pod. A flood of evictions would queue a hundred
// replacement pods ahead of it, so evictions fill the time between the starts.
const (
	headStart     = time.Second // the longest that evictions wait for migrations to start
	pacePeriod    = 250 * time.Millisecond
	podsPerPeriod = 5
	unpaced       = math.MaxInt
)

type migrationsStarting struct{ rule.Condition }

// evictionAllowance returns how many pods may be evicted now.
func (d *actor) evictionAllowance() int {
	work := d.work
	running := 0
	for _, move := range work.VMs.Migrate {
		if slices.ContainsFunc(move.Migrations.All, func(m model.Migration) bool { return m.Phase == "Running" }) {
			running++
		}
	}
	if len(work.Pods.Evict) == 0 || running == len(work.VMs.Migrate) {
		return unpaced
	}
	if running < d.Cluster.KubeVirt.MigrationsPerNode && !d.Clock.Lasted(migrationsStarting{}, headStart) {
		return 0
	}
	return podsPerPeriod - d.Queue.Recent(model.VerbRemovePod, pacePeriod)
}
