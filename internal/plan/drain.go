package plan

import (
	"slices"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// job is the work that stands between this node and a finished drain.
type job struct {
	storage storageJob
	vms     vmJob
	pods    podJob
}

// survey finds the work and all that blocks it, and changes nothing.
func (d *decider) survey() (j job) {
	d.checkDrainHook()
	j.storage = d.surveyStorage()
	j.vms = d.surveyVMs(j.storage)
	j.pods = d.surveyPods(j.storage)
	j.storage.users = d.surveyUsers(j.storage.offline, j.pods.keptClaims)
	d.out.Status.Progress = ds.Progress{VMs: j.vms.left(), Pods: len(j.pods.evict) + len(j.pods.last), Rebuilds: j.storage.rebuilds}
	return j
}

// drain takes the next steps in their order, and reports whether none is left.
func (d *decider) drain(j job) bool {
	op := d.rec.Op
	d.phase = ds.Cordoning
	if !d.runHook(RunBeforeDrain) {
		return false
	}
	if d.want.cordon = true; !op.Cordoned {
		op.Cordoned, op.VirtWasDown = true, d.self.Labels[VirtSchedulableLabel] != "true"
		d.nodeEvent(false, "DrainStarted", "draining for "+d.why()+d.details())
	}
	if !d.self.Unschedulable {
		d.work(aboutNode(d.self.Name), ds.ReasonEvicting, "cordoning the node")
		return false
	}
	if d.site && d.blocked(d.awaitSiteCordons) {
		return false
	}

	restarting := d.blocked(func() { d.restoreMachines(func(mark StopMark) bool { return mark.Elsewhere && !d.nowhere }) })
	d.addCopies(j.storage.copies)
	moving := d.blocked(func() { d.moveVMs(j.vms, j.storage) }) || j.vms.waiting > 0
	if !j.storage.clear {
		d.phase = ds.WaitingForReplicas
		return false
	}
	evicting := d.blocked(func() { d.evict(j.pods.evict, d.evictionRoom(j.vms, j.pods.evict)) })
	if d.phase = ds.EvictingPods; moving {
		d.phase = ds.MigratingVMs
	}
	if moving || evicting || j.pods.lastHeld {
		return false
	}

	// Downtime starts last, when nothing else can hold the node up.
	if d.phase = ds.DetachingVolumes; !d.nowhere && d.blocked(func() { d.awaitDetach(j, j.lastClaims()) }) {
		return false
	}
	d.phase = ds.StoppingVMs
	if d.blocked(func() {
		d.stopVMs(j.vms.stop)
		d.scaleDown(j.storage.users)
		d.evict(j.pods.last, unpaced)
	}) || restarting {
		return false
	}

	d.phase = ds.DetachingVolumes
	if d.blocked(func() { d.awaitDetach(j, nil) }) {
		return false
	}
	if len(j.pods.managers) > 0 {
		op.StorageDown = true
		d.checkBudgets(j.pods.managers)
		d.evict(j.pods.managers, unpaced)
		return false
	}
	if d.site {
		d.want.turn = TurnStopped
		return !d.blocked(d.awaitSiteStopped)
	}
	return true
}

// awaitDetach names each volume that must still detach, but for those of the users that stop last.
func (d *decider) awaitDetach(j job, except map[Ref]bool) {
	for _, v := range d.Cluster.Longhorn.Volumes {
		// In a site shutdown too, each node answers only for its own attachments.
		leaves := slices.Contains(v.AttachedTo, d.self.Name) && !v.Standby && !j.pods.keptClaims[v.Claim] && !d.onlyRollout()
		if !v.Detached && !except[v.Claim] && (leaves || j.storage.goesOffline(v) || d.site && d.usedInSilence(v)) {
			d.wait(about(ds.KindVolume, v.Ref), ds.ReasonVolumeAttached, "it is still attached"+d.attachedWhere(v),
				"it detaches when its users are gone; one that was attached by hand must be detached by hand")
		}
	}
}

// lastClaims are those whose users stop last.
func (j job) lastClaims() map[Ref]bool {
	claims := map[Ref]bool{}
	for _, vm := range j.vms.stop {
		for _, claim := range vm.Claims {
			claims[claim] = true
		}
	}
	for _, pod := range j.pods.last {
		for _, claim := range pod.Claims {
			claims[claim] = true
		}
	}
	for claim := range j.storage.offlineClaims {
		claims[claim] = true
	}
	return claims
}

func (d *decider) attachedWhere(v Volume) string {
	if len(v.AttachedTo) == 0 {
		return ""
	}
	return " to " + d.nodeNames(v.AttachedTo)
}
