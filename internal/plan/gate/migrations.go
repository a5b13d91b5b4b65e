package gate

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Migrations is the migrations of one VMI. Those of this operation are numbered,
// under a name that follows from the operation and the VMI, so that a creation
// whose reply was lost cannot start a second migration.
type Migrations struct {
	All    []model.Migration
	vmi    model.Ref
	prefix string
}

func newMigrations(operationID string, vmi model.VMI, all []model.Migration) Migrations {
	prefix := "zedkube-" + strconv.FormatUint(rule.Hash(operationID, vmi.UID)>>12, 36) + "-"
	return Migrations{All: all, vmi: vmi.Ref, prefix: prefix}
}

// OfThisTry reports whether this operation has created the migration.
func (ms Migrations) OfThisTry(m model.Migration) bool { return strings.HasPrefix(m.Name, ms.prefix) }

// InFlight returns a migration that has not ended, whoever created it.
func (ms Migrations) InFlight() (migration model.Migration, found bool) {
	for _, m := range ms.All {
		if m.InFlight() {
			return m, true
		}
	}
	return model.Migration{}, false
}

// Next is the action that creates the next migration.
func (ms Migrations) Next() model.Migrate {
	number := ms.highest(func(model.Migration) bool { return true }) + 1
	return model.Migrate{Ref: model.Ref{Namespace: ms.vmi.Namespace, Name: ms.prefix + strconv.Itoa(number)}, VMIName: ms.vmi.Name}
}

// Failures goes by the number in the name, since KubeVirt keeps only five finished migrations.
func (ms Migrations) Failures() int { return ms.highest(model.Migration.Failed) }

// LastFailure returns the latest of this operation's migrations that has failed, or the zero value.
func (ms Migrations) LastFailure() model.Migration {
	name := ms.prefix + strconv.Itoa(ms.Failures())
	for _, m := range ms.All {
		if m.Name == name {
			return m
		}
	}
	return model.Migration{}
}

func (ms Migrations) highest(which func(model.Migration) bool) (highest int) {
	for _, m := range ms.All {
		number, err := strconv.Atoi(strings.TrimPrefix(m.Name, ms.prefix))
		if err == nil && ms.OfThisTry(m) && which(m) {
			highest = max(highest, number)
		}
	}
	return highest
}

// MigrationProgress is an open verdict that lets each migration which copies memory run to its end or its
// limit, whoever created it. KubeVirt times out neither the phases before that, nor an abort.
func (f *Facts) MigrationProgress(migrations []model.Migration) rule.Verdict {
	v := rule.Open()
	for _, m := range migrations {
		subject := rule.About(ds.KindVM, m.VMI())
		switch {
		case m.Succeeded():
			v.Reached(subject, m.UID, 1)
		case m.Phase == "Running" && !m.Deleting && !f.IsOverdue(m):
			v.Running(subject, m.UID)
		case m.InFlight() && m.Scheduled() && m.Phase != "Running":
			v.Reached(subject, "scheduled", 1)
		}
	}
	return v
}

// kubeVirtTimeout is KubeVirt's default for both completionTimeoutPerGiB and progressTimeout.
const kubeVirtTimeout = 150 * time.Second

type migrationRunning struct {
	rule.Condition
	uid string
}

// IsOverdue reports whether a migration has copied memory for longer than MigrationLimit.
func (f *Facts) IsOverdue(m model.Migration) bool {
	return m.Phase == "Running" && f.Clock.Lasted(migrationRunning{uid: m.UID}, f.MigrationLimit(m))
}

// MigrationLimit is how long a migration may copy memory. KubeVirt allows a time for each GiB. After that it aborts,
// or goes on with the guest paused or in post-copy, which gets as long again here. What outlasts both has hung.
func (f *Facts) MigrationLimit(m model.Migration) time.Duration {
	vmi := cmp.Or(f.Cluster.KubeVirt.VMI(m.VMI()), &model.VMI{})
	gibibytes := time.Duration(max(1, (vmi.Memory+1<<30-1)>>30))
	timeouts := vmi.MigrationTimeouts
	return 2*gibibytes*cmp.Or(timeouts.PerGiB, kubeVirtTimeout) + cmp.Or(timeouts.Progress, kubeVirtTimeout)
}

// Obstacle says why the migration has no running target pod, or "" if nothing is known to be wrong.
func Obstacle(m model.Migration) string {
	switch {
	case m.OverQuota && m.Pending():
		return "a ResourceQuota of its namespace has no room for a second launcher"
	case m.Unschedulable != "":
		return "no node takes its new launcher: " + m.Unschedulable
	}
	return ""
}

// lastObstacle keeps the scheduler's reason, which goes with the target pod when the migration fails.
func (g *vmGate) lastObstacle(vmi model.VMI, migrations Migrations) string {
	obstacle := g.Memory.obstacles[vmi.UID]
	if m, inFlight := migrations.InFlight(); inFlight && (m.Scheduled() || Obstacle(m) != "") {
		obstacle = Obstacle(m)
	}
	return obstacle
}
