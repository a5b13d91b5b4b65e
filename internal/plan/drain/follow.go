package drain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type migrationFailed struct {
	rule.Condition
	uid string
}

type migrationSucceeded struct {
	rule.Condition
	uid string
}

// follow says where a VMI's move stands. Only one that is due has no blocker yet.
func (d *drainer) follow(move gate.Move) (moveState, rule.Verdict) {
	subject := rule.About(ds.KindVM, move.VMI.Ref)
	failures := move.Migrations.Failures()
	retryAt := d.retryTime(move)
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
	case creation.Failed() && (creation.Running || !d.queue.BackedOff(creation)):
		v.Wait(subject, ds.ReasonMigrationFailed, "KubeVirt refuses its migration: "+creation.Err, "it is tried again by itself; check virt-api")
	case !d.Clock.Passed(retryAt):
		message := "its migration has failed " + phrase.Count(failures, "time", "times") + ", and is tried again"
		v.Wait(subject, ds.ReasonMigrationFailed, phrase.WithCause(message, causeOfFailure(move)), "see the VMI's events, or ask with --stop-vms")
	default:
		return due, v
	}
	return deferred, v
}

func (d *drainer) followMigration(m model.Migration, failures int) (moveState, rule.Verdict) {
	subject := rule.About(ds.KindVM, m.VMI())
	if d.IsOverdue(m) {
		v := rule.Open()
		v.Wait(subject, ds.ReasonMigrating, "its migration has not ended within "+phrase.Duration(d.MigrationLimit(m))+", which is beyond KubeVirt's own limits",
			"check virt-handler on both nodes, or ask with --stop-vms")
		return migrating, v
	}
	obstacle := gate.Obstacle(m)
	if obstacle == "" {
		subject.Percent = new(percentOf(m))
		return migrating, rule.Working(subject, ds.ReasonMigrating, "it is migrating: "+describe(m, failures))
	}
	v := rule.Open()
	v.Wait(subject, ds.ReasonMigrationUnplaced, obstacle, "make room for it, or ask with --stop-vms")
	if m.Pending() && m.OverQuota { // KubeVirt gives a slot only to a migration that has a target pod
		return deferred, v
	}
	return migrating, v
}

// volumeObstacle says why one of the VMI's volumes must not migrate now, or "".
func (d *drainer) volumeObstacle(vmi model.VMI) string {
	for _, claim := range vmi.Claims {
		if why := d.report.Work.Storage.Busy[claim]; why != "" {
			return why
		}
	}
	return ""
}

func failedMigrations(move gate.Move) []model.Migration {
	return slices.DeleteFunc(slices.Clone(move.Migrations.All), func(m model.Migration) bool { return !move.Migrations.OfThisTry(m) || !m.Failed() })
}

// announceFailures sends one Event for each failed migration.
func (d *drainer) announceFailures(move gate.Move) {
	for _, m := range failedMigrations(move) {
		if d.Clock.Began(migrationFailed{uid: m.UID}) {
			message := fmt.Sprintf("migration %s from %s has failed, and is tried again", m.Name, d.Self())
			event := model.WarningEvent("MigrationFailed", phrase.WithCause(message, causeOfFailure(move)))
			d.queue.Announce(event.About(ds.KindVM, move.VMI.Ref, move.VMI.UID))
		}
	}
}

// retryTime is the uptime at which the back-off after the last failure ends.
func (d *drainer) retryTime(move gate.Move) (retryAt time.Duration) {
	wait := rule.Backoff(move.Migrations.Failures(), time.Second, maxMigrationBackoff)
	for _, m := range failedMigrations(move) {
		retryAt = max(retryAt, d.Clock.Since(migrationFailed{uid: m.UID})+wait)
	}
	return retryAt
}

func causeOfFailure(move gate.Move) string {
	return cmp.Or(move.LastObstacle, move.Migrations.LastFailure().FailureReason)
}

// justSucceeded covers the moment in which one watch shows the migration as done, and the other the VMI as still here.
func (d *drainer) justSucceeded(move gate.Move, m model.Migration) bool {
	if !m.Succeeded() {
		return false
	}
	if m.UID == move.VMI.MigrationUID {
		return true
	}
	return move.Migrations.OfThisTry(m) && !d.Clock.Lasted(migrationSucceeded{uid: m.UID}, rule.SettleTime)
}

// isUnseen reports whether the migration is being created, or has been too recently for the watch to show it.
func (d *drainer) isUnseen(creation model.Attempt, next model.Migrate) bool {
	if creation.Running {
		return !creation.Failed()
	}
	return creation.Version == next.Name && creation.Succeeded() && !d.queue.HasSettled(creation)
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
