package drain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/restore"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const maxMigrationBackoff = 5 * time.Minute

// A target pod that fits no node keeps its slot until KubeVirt gives up on it, by default after five minutes.
// The first try is brief, for the sake of the other VMIs. Later ones leave time to provision a volume.
const (
	firstPatience   = 10 * time.Second
	longestPatience = 80 * time.Second
)

// moveState is where one VMI's move stands.
type moveState int

const (
	due       moveState = iota // it should have a migration, and has none
	created                    // it has one that the watch does not show yet
	migrating                  // it has one in flight
	deferred                   // it waits for something else, and takes no slot
)

// moveVMs keeps every migration slot busy. It is open once no VMI is left to move.
func (d *drainer) moveVMs() rule.Verdict {
	v := d.evacuate()
	for _, migration := range d.report.Work.VMs.Abort {
		v.Add(restore.Abort(migration, d.queue))
	}
	var waiting, deferredMoves []gate.Move
	count := map[moveState]int{}
	// The first blocker is the one that a roll shows, and the largest VMI sets the drain's length.
	for _, move := range slices.SortedStableFunc(slices.Values(d.report.Work.VMs.Migrate), mostMemoryFirst) {
		d.announceFailures(move)
		state, blockers := d.follow(move)
		v.Add(blockers)
		count[state]++
		switch {
		case state == due:
			waiting = append(waiting, move)
		case state == deferred && len(move.Targets) > 0:
			deferredMoves = append(deferredMoves, move)
		}
	}
	if len(waiting) == 0 {
		return v
	}
	slices.SortStableFunc(waiting, startOrder)
	kubevirt := d.Cluster.KubeVirt
	freeOnNode := kubevirt.MigrationsPerNode - count[migrating] - count[created]
	freeInCluster := kubevirt.MigrationsPerCluster - d.migrationsInCluster() - count[created]
	v.Add(d.startMigrations(waiting, deferredMoves, min(freeOnNode, freeInCluster)))
	return v
}

// startOrder starts the longest migration first, so that the short ones run beside it and not before it.
// A VMI that keeps failing lets the others pass.
func startOrder(a, b gate.Move) int {
	return cmp.Or(cmp.Compare(a.Migrations.Failures(), b.Migrations.Failures()), mostMemoryFirst(a, b))
}

func mostMemoryFirst(a, b gate.Move) int { return cmp.Compare(b.VMI.Memory, a.VMI.Memory) }

func (d *drainer) migrationsInCluster() (n int) {
	for _, m := range d.Cluster.KubeVirt.Migrations {
		// KubeVirt does not count one without a target pod, which can stay Pending for ever.
		if m.InFlight() && (!m.Pending() || m.DrainedNode == d.Self() && !m.OverQuota) {
			n++
		}
	}
	return n
}

// startMigrations fills the slots from the waiting moves, and leaves room on the peers for the deferred ones too.
func (d *drainer) startMigrations(waiting, deferredMoves []gate.Move, slots int) rule.Verdict {
	kubevirt := d.Cluster.KubeVirt
	peers := d.newPlacement()
	v := rule.Open()
	if slots < len(waiting) { // those that fill the slots may be another node's
		v.Add(d.MigrationProgress(kubevirt.Migrations))
	}
	for i, move := range waiting {
		subject := rule.About(ds.KindVM, move.VMI.Ref)
		if i >= slots {
			v.InProgress(subject, ds.ReasonMigrationQueued,
				fmt.Sprintf("it waits for a slot: KubeVirt moves %d at a time from a node, and %d in all", kubevirt.MigrationsPerNode, kubevirt.MigrationsPerCluster))
			continue
		}
		migrate := move.Migrations.Next()
		migrate.Patience = rule.Backoff(move.Migrations.Failures()+1, firstPatience, longestPatience)
		// The preferred node may be why a migration fails, and with --stop-vms there is no second try.
		if move.Migrations.Failures() == 0 && !d.Demand.Overrides.StopVMs {
			if target := peers.preferredTarget(move, slices.Concat(waiting[i+1:], deferredMoves)); target != "" {
				peers.add(target, move.VMI)
				migrate.Hostname = d.Nodes[target].Hostname()
			}
		}
		d.queue.Ensure(migrate, migrate.Name)
		v.Reached(subject, "slot", 1)
		v.InProgress(subject, ds.ReasonMigrating, "its migration is starting")
	}
	return v
}

// evacuate evicts the launchers of External VMIs. KubeVirt refuses that, and marks the VMIs for their own controller.
func (d *drainer) evacuate() rule.Verdict {
	v := rule.Open()
	for _, e := range d.report.Work.VMs.Evacuate {
		if !e.VMI.Evacuating && e.Launcher.UID != "" {
			if !slices.Contains(d.journal.Evacuated, e.VMI.UID) {
				d.journal.Evacuated = append(d.journal.Evacuated, e.VMI.UID)
			}
			eviction := model.RemovePod{Ref: e.Launcher.Ref, UID: e.Launcher.UID}
			attempt := d.queue.Ensure(eviction, "")
			if !attempt.Refused {
				v.Add(rule.Failure(eviction, attempt))
			}
		}
		v.Wait(rule.About(ds.KindVM, e.VMI.Ref), ds.ReasonEvacuating, "its evictionStrategy is External, so its own controller must move or stop it",
			fmt.Sprintf("check that controller, or annotate it %s=migrate or stop", model.DrainPolicyAnnotation))
	}
	return v
}
