package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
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
func (d *actor) moveVMs() rule.Verdict {
	v := d.evacuate()
	for _, migration := range d.aborts {
		v.Add(abort(migration, d.Queue))
	}
	var waiting, deferredMoves []move
	count := map[moveState]int{}
	// The first blocker is the one that a roll shows, and the largest VMI sets the drain's length.
	for _, move := range slices.SortedStableFunc(slices.Values(d.moves), mostMemoryFirst) {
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
func startOrder(a, b move) int {
	return cmp.Or(cmp.Compare(a.Migrations.Failures(), b.Migrations.Failures()), mostMemoryFirst(a, b))
}

func mostMemoryFirst(a, b move) int { return cmp.Compare(b.VMI.Memory, a.VMI.Memory) }

func (d *actor) migrationsInCluster() (n int) {
	for _, m := range d.Cluster.KubeVirt.Migrations {
		// KubeVirt does not count one without a target pod, which can stay Pending for ever.
		if m.InFlight() && (!m.Pending() || m.DrainedNode == d.Self() && !m.IsHeld()) {
			n++
		}
	}
	return n
}

// startMigrations fills the slots from the waiting moves, and leaves room on the peers for the deferred ones too.
func (d *actor) startMigrations(waiting, deferredMoves []move, slots int) rule.Verdict {
	kubevirt := d.Cluster.KubeVirt
	peers := d.newPlacement()
	v := rule.Open()
	if slots < len(waiting) { // those that fill the slots may be another node's
		v.Add(d.migrationProgress(kubevirt.Migrations))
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
		d.Queue.Ensure(migrate, migrate.Name)
		v.Reached(subject, "slot", 1)
		v.InProgress(subject, ds.ReasonMigrating, "its migration is starting")
	}
	return v
}

// evacuate evicts the launchers of External VMIs. KubeVirt refuses that, and marks the VMIs for their own controller.
func (d *actor) evacuate() rule.Verdict {
	v := rule.Open()
	for _, e := range d.evacuations {
		if !e.VMI.Evacuating && e.Launcher.UID != "" {
			d.Journal.Evacuated = rule.AppendNew(d.Journal.Evacuated, e.VMI.UID)
			eviction := model.RemovePod{Ref: e.Launcher.Ref, UID: e.Launcher.UID}
			attempt := d.Queue.Ensure(eviction, "")
			if !attempt.Refused {
				v.Add(rule.Failure(eviction, attempt))
			}
		}
		v.Wait(rule.About(ds.KindVM, e.VMI.Ref), ds.ReasonEvacuating, "its evictionStrategy is External, so its own controller must move or stop it",
			fmt.Sprintf("check that controller, or annotate it %s=migrate or stop", model.DrainPolicyAnnotation))
	}
	return v
}

type migrationFailed rule.Each[string]
type migrationSucceeded rule.Each[string]

// follow says where a VMI's move stands. Only one that is due has no blocker yet.
func (d *actor) follow(move move) (moveState, rule.Verdict) {
	subject := rule.About(ds.KindVM, move.VMI.Ref)
	failures := move.Migrations.Failures()
	retryAt := d.followFailures(move)
	for _, m := range move.Migrations.All {
		if m.InFlight() || d.justSucceeded(move, m) {
			return d.followMigration(m, failures)
		}
	}

	next := move.Migrations.Next()
	creation := d.LastAttempt(next)
	volumeObstacle := d.volumeObstacle(move.VMI)
	v := rule.Open()
	switch {
	case d.isUnseen(creation, next):
		v.InProgress(subject, ds.ReasonMigrating, "its migration is starting")
		return created, v
	case volumeObstacle != "":
		v.Wait(subject, ds.ReasonMigrationQueued, "it does not move while "+volumeObstacle, "wait for Longhorn to finish that")
	case creation.Failed() && (creation.Running || !d.Queue.BackedOff(creation)):
		v.Wait(subject, ds.ReasonMigrationFailed, "KubeVirt refuses its migration: "+creation.Err, "it is tried again by itself; check virt-api")
	case !d.Clock.Passed(retryAt):
		message := "its migration has failed " + phrase.Count(failures, "time", "times") + ", and is tried again"
		v.Wait(subject, ds.ReasonMigrationFailed, phrase.WithCause(message, causeOfFailure(move)), "see the VMI's events, or ask with --stop-vms")
	default:
		return due, v
	}
	return deferred, v
}

func (d *actor) followMigration(m model.Migration, failures int) (moveState, rule.Verdict) {
	subject := rule.About(ds.KindVM, m.VMI())
	if d.migrationIsOverdue(m) {
		return migrating, rule.Waiting(subject, ds.ReasonMigrating, "its migration has not ended within "+phrase.Duration(d.migrationLimit(m))+", which is beyond KubeVirt's own limits",
			"check virt-handler on both nodes, or ask with --stop-vms")
	}
	obstacle := obstacleTo(m)
	if obstacle == "" {
		subject.Percent = new(percentOf(m))
		return migrating, rule.Working(subject, ds.ReasonMigrating, "it is migrating: "+describe(m, failures))
	}
	v := rule.Waiting(subject, ds.ReasonMigrationUnplaced, obstacle, "make room for it, or ask with --stop-vms")
	if m.IsHeld() && m.HeldFor != "" {
		v = rule.Waiting(subject, ds.ReasonMigrationQueued, obstacle, "wait; see its VirtualMachineBackups and its events")
	}
	if m.IsHeld() {
		return deferred, v
	}
	return migrating, v
}

// volumeObstacle says why one of the VMI's volumes must not migrate now, or "".
func (d *actor) volumeObstacle(vmi model.VMI) string {
	for _, claim := range vmi.Claims {
		if why := d.storage.Busy[claim]; why != "" {
			return why
		}
	}
	return ""
}

// followFailures sends one Event for each failed migration. It returns the uptime at which the back-off after the last one ends.
func (d *actor) followFailures(move move) (retryAt time.Duration) {
	wait := rule.Backoff(move.Migrations.Failures(), time.Second, maxMigrationBackoff)
	for _, m := range move.Migrations.All {
		if !move.Migrations.OfThisTry(m) || !m.Failed() {
			continue
		}
		if d.Clock.Began(migrationFailed{Of: m.UID}) {
			message := fmt.Sprintf("migration %s from %s has failed, and is tried again", m.Name, d.Self())
			event := model.WarningEvent("MigrationFailed", phrase.WithCause(message, causeOfFailure(move)))
			d.Queue.Announce(event.About(ds.KindVM, move.VMI.Ref, move.VMI.UID))
		}
		retryAt = max(retryAt, d.Clock.Since(migrationFailed{Of: m.UID})+wait)
	}
	return retryAt
}

func causeOfFailure(move move) string {
	return cmp.Or(move.LastObstacle, move.Migrations.LastFailure().FailureReason)
}

// justSucceeded covers the moment in which one watch shows the migration as done, and the other the VMI as still here.
func (d *actor) justSucceeded(move move, m model.Migration) bool {
	if !m.Succeeded() {
		return false
	}
	if m.UID == move.VMI.MigrationUID {
		return true
	}
	return move.Migrations.OfThisTry(m) && !d.Clock.Lasted(migrationSucceeded{Of: m.UID}, rule.SettleTime)
}

// isUnseen reports whether the migration is being created, or has been too recently for the watch to show it.
func (d *actor) isUnseen(creation model.Attempt, next model.Migrate) bool {
	if creation.Running {
		return !creation.Failed()
	}
	return creation.Version == next.Name && creation.Succeeded() && !d.Queue.HasSettled(creation)
}

// percentOf places a migration by its phase: the API does not tell how much memory has moved.
func percentOf(m model.Migration) int {
	phases := []string{"Pending", "Scheduling", "Scheduled", "PreparingTarget", "TargetReady", "Running", "Succeeded"}
	return 100 * max(0, slices.Index(phases, m.Phase)) / (len(phases) - 1)
}

func describe(m model.Migration, failures int) string {
	text := cmp.Or(m.Phase, "Pending")
	if failures > 0 {
		text += ", after " + phrase.Count(failures, "failure", "failures")
	}
	return text
}

// abort deletes a migration that has not ended. It goes on until KubeVirt has wound it up, and may yet succeed.
func abort(m model.Migration, q *rule.Queue) rule.Verdict {
	if m.Deleting {
		return rule.Open()
	}
	return q.EnsureOrBlock(model.DeleteMigration{Ref: m.Ref}, m.UID)
}

// endMigrations is open once none of the agent's migrations is in flight. Those that
// have ended are left to KubeVirt, which collects their finished launchers with them.
func (d *actor) endMigrations() rule.Verdict {
	v := rule.Open()
	for _, m := range d.Cluster.KubeVirt.Migrations {
		if m.DrainedNode == d.Self() && m.InFlight() {
			v.InProgress(rule.About(ds.KindVM, m.VMI()), ds.ReasonRestoring, "its migration "+m.Name+" is being aborted, and may yet succeed")
			v.Add(abort(m, d.Queue))
			v.Add(d.migrationProgress([]model.Migration{m}))
		}
	}
	return v
}

// evacuationTries is how often the cancelling of an evacuation may fail for a cause that can pass.
const evacuationTries = 5

// cancelEvacuations clears the marks that the agent's evictions have left on External
// VMIs, or their controllers would still move them. It warns of each mark that stays.
func (d *actor) cancelEvacuations() rule.Verdict {
	v := rule.Open()
	for _, vmi := range d.Cluster.KubeVirt.VMIs {
		if !vmi.Evacuating || vmi.Node != d.Self() || !slices.Contains(d.Journal.Evacuated, vmi.UID) {
			continue
		}
		subject := rule.About(ds.KindVM, vmi.Ref)
		cancel := model.CancelEvacuation{Ref: vmi.Ref}
		last := d.LastAttempt(cancel)
		if last.Version == d.Op.ID && (last.NotFound || last.Denied || last.Failures >= evacuationTries) {
			v.Warn(subject, ds.ReasonEvacuationStays, "it stays marked for evacuation from this node, so its controller may still move or stop it: "+last.Err,
				"let it migrate, which clears the mark; KubeVirt can cancel an evacuation from version 1.7")
		} else if !d.Queue.RunToSuccess(cancel, d.Op.ID, rule.MaxBackoff).Succeeded() {
			v.InProgress(subject, ds.ReasonRestoring, "cancelling its evacuation")
		}
	}
	return v
}
