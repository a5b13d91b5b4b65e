package plan

import (
	"cmp"
	"slices"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// bootPatience is how long a node that does not come up keeps a new request
	// waiting. That request may well be the cure: a reboot, or the old version.
	bootPatience = time.Minute
	// restorePatience is how long a VM that cannot be started holds up the site, and new requests.
	restorePatience = 10 * time.Minute
)

// comeBack puts the node back to work, after a boot or to back out. It goes by
// the marks in the cluster, so it also cleans up after a lost record.
func (d *decider) comeBack() {
	op := d.rec.Op
	d.want = wishes{}
	if d.phase = ds.BackingOut; op.Booted || op.Outcome == Succeeded {
		d.phase = ds.Recovering
	}
	d.out.Status.Blockers = nil // they belong to the drain that has ended
	mark, marked := d.self.Annotations[CordonAnnotation]
	if !op.Cordoned && !op.StorageDown && !op.Unfinished && !marked {
		d.backAtWork = true // it has never left
		d.release()
		return
	}
	if d.ownTurn().Held() {
		d.want.turn = TurnReturning
	} else {
		d.want.dropTurn = op.Outcome != ""
	}

	booted := (op.Booted || marked && mark != d.BootID) && (marked || op.Cordoned)
	// Lifting the cordon in the same boot needs nothing but the Node.
	d.want.uncordon = !booted && len(op.Drivers) == 0 && d.Cluster.SelfSynced
	if !d.readable() {
		return
	}
	undoing := d.blocked(func() { d.deleteMigrations(func(Migration) bool { return true }) })
	if booted && d.blocked(d.awaitBoot) || d.blocked(d.awaitDrivers) || booted && !d.runHook(RunAfterBoot) {
		if len(d.want.halted) > 0 || d.lasted(clusterTimer+"boot", bootPatience) {
			d.makeWay()
		}
		return
	}
	op.Drivers = nil
	if d.want.uncordon = true; marked {
		d.work(aboutNode(d.self.Name), ds.ReasonRestoring, "lifting the cordon")
		return
	}
	if d.blocked(d.restore) || undoing {
		if d.lasted(clusterTimer+"restore", restorePatience) { // it is still tried for ever
			d.want.dropTurn = true
			d.makeWay()
		}
		return
	}
	d.backAtWork = true
	// A shutdown may be the last thing that the battery allows, and cannot wait for rebuilds.
	if op.StorageDown && d.ownTurn().Held() && !d.staysDown() && d.blocked(d.awaitOwnReplicas) || d.blocked(d.removeCopies) {
		return
	}
	if d.changedCluster() && !d.confirmed("undo", d.confirm) {
		return
	}
	d.release()
}

// makeWay hands what is left undone to a new operation, if one is asked for.
func (d *decider) makeWay() {
	op := d.rec.Op
	if !d.asked(func(r Request) bool { return r.Operation != ds.Rollout }) {
		return
	}
	if op.Outcome != "" {
		op.Outcome, op.Message = Interrupted, clip("a new request came while it waited for "+describe(mainBlocker(d.out.Status.Blockers)))
		d.summarize()
	}
	d.rec.Op = &Operation{ID: d.newID(), Kind: d.merged(), Stage: Waiting, StartedAt: d.now.Wall.UTC(), Unfinished: true,
		StorageDown: op.StorageDown, Drivers: op.Drivers, Deleted: op.Deleted, Scaled: op.Scaled}
	d.want = wishes{}
	d.wakeIn(time.Millisecond)
}

func (d *decider) summarize() {
	op := d.rec.Op
	d.endPhase(d.now.Up - op.Times.Up)
	d.out.Finished = &Summary{ID: op.ID, Operation: op.Kind, Requests: op.Asked, StartedAt: op.StartedAt, EndedAt: d.now.Wall.UTC(),
		Timings: op.Times.Past, Outcome: op.Outcome, Message: op.Message}
}

// awaitBoot names what has not come up yet in this boot. A fast reboot never
// shows as NotReady, so reports from before it must not count.
func (d *decider) awaitBoot() {
	op, subject := d.rec.Op, aboutNode(d.self.Name)
	if !d.self.Ready || d.self.BootID != d.BootID {
		d.wait(subject, ds.ReasonNodeNotReady, "the kubelet has not reported Ready in this boot", "wait; if it stays so, check k3s or RKE2")
		return
	}
	if state, runsVMs := d.self.Labels[VirtSchedulableLabel]; d.Cluster.KubeVirt.Installed && runsVMs && !op.VirtWasDown {
		beat := d.self.VirtHeartbeat
		stale := !beat.IsZero() && (beat.Equal(op.VirtHeartbeat) || beat.Before(d.now.Wall.Add(-d.now.Up-time.Second)))
		if state != "true" || stale {
			d.wait(subject, ds.ReasonNodeNotReady, "KubeVirt has not reported it ready in this boot", "wait; if it stays so, check virt-handler")
		}
	}
	if node, known := d.Cluster.Longhorn.Nodes[d.self.Name]; known && !node.Ready {
		d.wait(subject, ds.ReasonNodeNotReady, "Longhorn does not report it ready", "wait; if it stays so, check longhorn-manager")
	}
}

// changedCluster reports whether this agent has sent a change that its watches may not show yet.
func (d *decider) changedCluster() bool {
	verbs := []Verb{VerbMigrate, VerbSetRunStrategy, VerbSetReplicas}
	for key := range d.Attempts {
		if slices.Contains(verbs, key.Verb) {
			return true
		}
	}
	return false
}

// release frees the turn, and ends or pauses the operation once that is seen.
func (d *decider) release() {
	op := d.rec.Op
	_, listed := d.Cluster.Lease.Turns[d.self.Name]
	d.want.dropTurn = true
	checkingVersion := d.rec.Update.Booted && !d.attempt(Run{Command: RunOSVersion}).Failed()
	if listed || d.Cluster.Fresh || checkingVersion {
		d.work(about(ds.KindLease, d.Cluster.Lease.Ref), ds.ReasonRestoring, "releasing the turn")
		if d.Cluster.Fresh {
			d.wakeIn(time.Millisecond)
		}
		return
	}
	if len(d.rec.Requests) > 0 {
		d.wakeIn(time.Millisecond)
	}
	if op.Outcome == "" {
		d.rec.Op = &Operation{ID: d.newID(), Kind: op.Kind, Stage: Waiting, StartedAt: op.StartedAt, Asked: op.Asked, Used: op.Used, Times: op.Times}
		d.work(aboutNode(d.self.Name), ds.ReasonRestoring, "the node is back at work, and waits again")
		return
	}
	d.summarize()
	if op.Cordoned || op.Outcome == Interrupted {
		d.nodeEvent(op.Outcome == Interrupted || op.Outcome == Failed, "BackAtWork", string(op.Kind)+": "+cmp.Or(op.Message, string(op.Outcome)))
	}
	d.rec.Op, d.phase = nil, ds.Idle
}
