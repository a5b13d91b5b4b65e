// Package drain turns the work that the gates have found into steps, in the order of a drain.
package drain

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/restore"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Progress is how far the drain has come.
type Progress struct {
	Phase ds.Phase
	// Verdict has the blockers of the gates and of the steps. It is open when
	// nothing is left to do or to wait for.
	Verdict rule.Verdict
	// Cordon is set once the node should be cordoned.
	Cordon bool
	// Stopped is set in a site shutdown, once nothing runs here and only the peers are awaited.
	Stopped bool
}

type drainer struct {
	gate.Facts
	report  gate.Report
	journal *model.Operation
	queue   *rule.Queue
}

// Advance queues the next steps of a node that holds its turn. It notes what will
// have to be undone in journal, which is the operation in the record.
func Advance(f gate.Facts, report gate.Report, journal *model.Operation, q *rule.Queue) Progress {
	d := drainer{Facts: f, report: report, journal: journal, queue: q}
	p := Progress{Phase: ds.Cordoning, Verdict: report.Verdict()}
	hook := q.RunHook(model.RunBeforeDrain, f.Config, journal)
	p.Verdict.Add(hook)
	if !hook.IsOpen() {
		return p
	}

	p.Cordon = true
	for _, volume := range report.Work.MovingVolumes {
		if !slices.Contains(journal.MovingVolumes, volume) {
			journal.MovingVolumes = append(journal.MovingVolumes, volume)
		}
	}
	cordons := d.awaitCordons()
	p.Verdict.Add(cordons)
	if !cordons.IsOpen() {
		return p
	}

	phase, steps := d.emptyNode()
	p.Phase = phase
	p.Verdict.Add(steps)
	if p.Verdict.IsOpen() && report.Mode == gate.SiteShutdown {
		p.Stopped = true
		p.Verdict.Add(gate.PeersStopped(f))
	}
	return p
}

func (d *drainer) awaitCordons() rule.Verdict {
	taintWillDo := d.Cluster.Self.Tainted && d.report.Mode.StopsEverything() && d.Op.Kind != ds.Rollout
	if !d.Cluster.Self.Unschedulable && !taintWillDo {
		return rule.Working(rule.Node(d.Self()), ds.ReasonEvicting, "cordoning the node")
	}
	if d.report.Mode == gate.SiteShutdown {
		return gate.PeersCordoned(d.Facts)
	}
	return rule.Open()
}

// emptyNode goes through the phases of a cordoned node, and stops at the first that has
// something left. Its verdict leaves out what the gates have said already.
func (d *drainer) emptyNode() (ds.Phase, rule.Verdict) {
	work := d.report.Work
	// A VM that had to stop does not wait for the rest of the drain to start on a peer.
	restarts := rule.Open()
	if !d.report.Mode.StopsEverything() {
		restarts = restore.StartVMsElsewhere(d.Facts, d.queue)
	}
	copies := rule.All(d.addCopies(), d.evictStorage())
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
	if !d.report.Mode.StopsEverything() && work.VMs.StoppedLaunchers == 0 {
		others := gate.VolumesDetached(d.Facts, d.report, claimsThatStopLast(work, d.Cluster.Longhorn))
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

	v = rule.All(gate.VolumesDetached(d.Facts, d.report, nil), gate.CSIVolumesDetached(d.Facts, d.report))
	if !v.IsOpen() {
		return ds.DetachingVolumes, v
	}
	return ds.DetachingVolumes, rule.All(v, d.evictInstanceManagers())
}

func (d *drainer) awaitHeldBackPods() rule.Verdict {
	v := rule.Open()
	for _, pod := range d.report.Work.Pods.HeldBack {
		v.InProgress(rule.About(ds.KindPod, pod.Ref), ds.ReasonEvicting, "it goes after the VMs and pods that need it")
	}
	return v
}

func (d *drainer) evictInstanceManagers() rule.Verdict {
	pods := d.report.Work.Pods
	if len(pods.InstanceManagers) == 0 {
		return rule.Open()
	}
	d.journal.StorageDown = true
	return rule.All(pods.Budgets.Check(pods.InstanceManagers), d.evict(pods.InstanceManagers, unpaced))
}

func claimsThatStopLast(work gate.Work, longhorn model.Longhorn) map[model.Ref]bool {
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
	for _, volume := range longhorn.Volumes {
		if shared[volume.Name] {
			claims[volume.Claim] = true
		}
	}
	for _, volume := range work.Storage.Offline {
		claims[volume.Claim] = true
	}
	return claims
}
