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
	d.Journal.JobsAwaited = d.jobsAwaited
	// A VM that had to stop does not wait for the rest of the drain to start on a peer.
	restarts := rule.Open()
	if !d.Mode.StopsEverything() {
		restarts = startVMsElsewhere(d.Facts, d.Queue)
	}
	copies := d.storage.TakeSteps(a)
	moves := d.moveVMs()
	v := rule.All(d.awaitUnfinished(), restarts, copies, moves)
	if !d.storage.Clear {
		return ds.WaitingForReplicas, v
	}

	moving := !moves.IsOpen() || d.unsettled > 0
	// A transfer or a job may need any other pod here, such as an ingress, CDI's proxy or a database.
	awaiting := len(d.pods.at(first, await)) > 0
	evictions := rule.Open()
	if !awaiting {
		evictions = d.replaceAndEvict(d.pods.at(first, evict), d.evictionAllowance())
	}
	v.Add(evictions)
	if moving {
		return ds.MigratingVMs, v
	}
	if !evictions.IsOpen() || d.budgetBlocksStops || awaiting {
		return ds.EvictingPods, v
	}

	// Downtime starts last, when nothing else can hold the node up. The volumes of a VM that
	// has just stopped are among the others, since nothing lists its claims any more.
	if !d.Mode.StopsEverything() && d.stoppedLaunchers == 0 {
		others := backends.Detached(d.Facts, d.storage, storage.Users{Staying: d.keptClaims, Later: d.claimsThatStopLast()})
		if !others.IsOpen() {
			return ds.DetachingVolumes, rule.All(v, others)
		}
	}
	v.Add(d.stopVMs())
	v.Add(d.scaleDown())
	v.Add(d.evict(d.pods.at(withStops, evict), unpaced))
	v.Add(d.saveAndEvict())
	v.Add(d.awaitHeldBackPods())
	if !v.IsOpen() || d.stoppedLaunchers > 0 {
		return ds.StoppingVMs, v
	}

	v = d.awaitDetached()
	if !v.IsOpen() {
		return ds.DetachingVolumes, v
	}
	return ds.DetachingVolumes, rule.All(v, d.evictInstanceManagers())
}

func (d *actor) awaitDetached() rule.Verdict {
	return d.backends.Detached(d.Facts, d.storage, storage.Users{Staying: d.keptClaims, AllStopped: true})
}

func (d *actor) awaitHeldBackPods() rule.Verdict {
	v := rule.Open()
	for _, pod := range d.pods.at(afterItsUsers) {
		v.InProgress(rule.About(ds.KindPod, pod.Ref), ds.ReasonEvicting, "it goes after the VMs and pods that need it")
	}
	return v
}

func (d *actor) evictInstanceManagers() rule.Verdict {
	managers := d.pods.at(afterDetach)
	if len(managers) == 0 {
		return rule.Open()
	}
	d.Journal.StorageDown = true
	return rule.All(d.budgets.check(managers), d.evict(managers, unpaced))
}

func (d *actor) claimsThatStopLast() map[model.Ref]bool {
	pods := slices.Concat(d.pods.at(withStops, evict, remake), d.pods.at(afterItsUsers))
	claims := claimsOf(pods)
	for claim, volume := range d.storage.Claims {
		claims[claim] = claims[claim] || slices.ContainsFunc(pods, func(pod *model.Pod) bool { return pod.SharedVolume == volume })
	}
	for _, stop := range d.stops {
		for _, claim := range stop.VMI.Claims {
			claims[claim] = true
		}
	}
	for _, volume := range d.storage.Offline {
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
		work.stops = slices.DeleteFunc(slices.Clone(work.stops), func(stop stop) bool { return stop.VMI.IsOwnerless() })
	}
	d := newActor(a, backends, work)
	v := rule.All(gates, d.moveVMs(), d.stopVMs(), d.storage.TakeSteps(a))

	self := d.Cluster.Self
	if !self.Unschedulable && !self.Tainted && !d.Clock.Lasted(cordonAwaited{}, cordonTimeout) {
		v.InProgress(rule.Node(self.Name), ds.ReasonEvicting, "cordoning the node")
		return ds.Cordoning, v
	}
	v.Add(d.evict(d.pods.at(first, evict), unpaced))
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
	running := 0
	for _, move := range d.moves {
		if slices.ContainsFunc(move.Migrations.All, func(m model.Migration) bool { return m.Phase == "Running" }) {
			running++
		}
	}
	if len(d.pods.at(first, evict)) == 0 || running == len(d.moves) {
		return unpaced
	}
	if running < d.Cluster.KubeVirt.MigrationsPerNode && !d.Clock.Lasted(migrationsStarting{}, headStart) {
		return 0
	}
	return podsPerPeriod - d.Queue.Recent(model.VerbRemovePod, pacePeriod)
}
