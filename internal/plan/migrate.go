package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const lastMigrationRetry = 5 * time.Minute

// moveVMs keeps every migration slot busy.
func (d *decider) moveVMs(j vmJob, storage storageJob) {
	kv := d.Cluster.KubeVirt
	if d.nowhere { // the site has changed its mind, and those under way only lose time
		d.deleteMigrations(Migration.InFlight)
	}
	d.evacuate(j.evacuate)

	var ready []VMI
	outbound, unseen := 0, 0
	for _, vm := range j.move {
		switch d.followMigration(vm, j.migrations[vm.Ref], storage) {
		case created:
			unseen++
			fallthrough
		case moving:
			outbound++
		case due:
			ready = append(ready, vm)
		}
	}
	if len(ready) == 0 {
		return
	}
	load, open := map[string]int{}, 0
	for _, vm := range kv.VMIs {
		load[vm.Node]++
	}
	for _, m := range kv.Migrations {
		// KubeVirt does not count one without a target pod, which can stay Pending for ever.
		if m.InFlight() && (m.DrainedNode == d.self.Name || !m.Pending()) {
			open++
		}
	}
	slots := min(kv.MigrationsPerNode-outbound, kv.MigrationsPerCluster-open-unseen)
	for i, vm := range ready {
		subject := about(ds.KindVM, vm.Ref)
		if i >= slots {
			d.work(subject, ds.ReasonMigrationQueued, fmt.Sprintf("it waits for a slot: KubeVirt moves %d at a time from a node, and %d in all", kv.MigrationsPerNode, kv.MigrationsPerCluster))
			continue
		}
		history := j.migrations[vm.Ref]
		migrate := Migrate{Ref: Ref{Namespace: vm.Namespace, Name: d.nextMigration(vm, history)}, VMIName: vm.Name}
		if d.failures(vm, history) == 0 { // the preferred node may be why it failed
			target := d.preferredTarget(vm, load)
			load[target]++
			migrate.Hostname = d.peers[target].Labels["kubernetes.io/hostname"]
		}
		d.try(step(migrate, vm.String(), migrate.Name))
		d.work(subject, ds.ReasonMigrating, "its migration is starting")
	}
}

type migrationState int

const (
	due     migrationState = iota // it should have a migration, and has none
	created                       // it has one that the watch does not show yet
	moving
	resting // it waits, and takes no slot
)

// followMigration reports on a VM that is to move.
func (d *decider) followMigration(vm VMI, history []Migration, storage storageJob) migrationState {
	subject := about(ds.KindVM, vm.Ref)
	var notBefore time.Duration
	failures := d.failures(vm, history)
	for _, m := range history {
		if d.ours(vm, m) && m.Failed() {
			if d.first(clusterTimer + "failed/" + m.UID) {
				d.vmEvent(vm, true, "MigrationFailed", fmt.Sprintf("migration %s from %s has failed; it is tried again", m.Name, d.self.Name))
			}
			notBefore = max(notBefore, d.since(clusterTimer+"failed/"+m.UID).Up+backoff(failures, time.Second, lastMigrationRetry))
		}
	}
	for _, m := range history {
		// One watch may show the migration as done before the other shows the VM as gone.
		landing := m.Succeeded() && (m.UID == vm.MigrationUID || d.ours(vm, m) && !d.lasted("moved/"+m.UID, settleTime))
		if m.InFlight() || landing {
			subject.Percent = new(percent(m))
			d.work(subject, ds.ReasonMigrating, "it is migrating: "+describeMigration(m, failures))
			return moving
		}
	}

	a := d.attempt(Migrate{Ref: vm.Ref, VMIName: vm.Name})
	current := a.Version == d.nextMigration(vm, history)
	switch {
	case a.Running && !a.Failed() || current && a.Succeeded() && !d.passed(a.Ended+settleTime):
		d.work(subject, ds.ReasonMigrating, "its migration is starting")
		return created
	case slices.ContainsFunc(vm.Claims, func(claim Ref) bool { return storage.rebuilding[claim] }):
		d.wait(subject, ds.ReasonMigrationQueued, "Longhorn does not let it move while its volume is rebuilding", "wait for the rebuild")
	case a.Failed() && (a.Running || !d.passed(a.Ended+backoff(a.Failures, firstRetry, lastRetry))):
		d.wait(subject, ds.ReasonMigrationFailed, "KubeVirt refuses its migration: "+a.Err, "it is tried again by itself; check virt-api")
	case !d.passed(notBefore):
		d.wait(subject, ds.ReasonMigrationFailed, "its migration has failed "+count(failures, "time", "times")+", and is tried again",
			"see the VMI's events, or ask with --stop-vms")
	default:
		return due
	}
	return resting
}

// percent places a migration by its phase: the API does not tell how much memory has moved.
func percent(m Migration) int {
	return 100 * max(0, slices.Index([]string{"Pending", "Scheduling", "Scheduled", "PreparingTarget", "TargetReady", "Running", "Succeeded"}, m.Phase)) / 6
}

// stalled reports whether the VM has failed to move, or has not even begun to for a long time.
func (d *decider) stalled(vm VMI, history []Migration) bool {
	if i := slices.IndexFunc(history, Migration.InFlight); i >= 0 {
		return history[i].Pending() && d.lasted(clusterTimer+"pending/"+history[i].UID, lastMigrationRetry)
	}
	return len(vm.FeasibleNodes) == 0 || d.failures(vm, history) > 0 || d.attempt(Migrate{Ref: vm.Ref, VMIName: vm.Name}).Failures > 5
}

func describeMigration(m Migration, failures int) string {
	text := m.Phase
	if text == "" {
		text = "Pending"
	}
	if failures > 0 {
		text += ", after " + count(failures, "failure", "failures")
	}
	return text
}

// migrationPrefix makes names that follow from the state, so that a create
// whose reply was lost cannot start a second migration.
func (d *decider) migrationPrefix(vm VMI) string {
	return "zedkube-" + strconv.FormatUint(hash(d.rec.Op.ID, vm.UID)>>12, 36) + "-"
}

func (d *decider) ours(vm VMI, m Migration) bool {
	return strings.HasPrefix(m.Name, d.migrationPrefix(vm))
}

func (d *decider) nextMigration(vm VMI, history []Migration) string {
	return d.migrationPrefix(vm) + strconv.Itoa(d.lastTry(vm, history, func(Migration) bool { return true })+1)
}

// failures goes by the number in the name, since KubeVirt keeps only five finished migrations.
func (d *decider) failures(vm VMI, history []Migration) int {
	return d.lastTry(vm, history, Migration.Failed)
}

func (d *decider) lastTry(vm VMI, history []Migration, which func(Migration) bool) (last int) {
	for _, m := range history {
		if number, ours := strings.CutPrefix(m.Name, d.migrationPrefix(vm)); ours && which(m) {
			n, _ := strconv.Atoi(number)
			last = max(last, n)
		}
	}
	return last
}

// preferredTarget picks the emptiest node that is not waiting for its own turn,
// so that a roll does not move the VM again. It returns "" if all are alike.
func (d *decider) preferredTarget(vm VMI, load map[string]int) string {
	done := slices.DeleteFunc(slices.Clone(vm.FeasibleNodes), func(name string) bool {
		turn, listed := d.Cluster.Lease.Turns[name]
		return listed && turn.State != TurnReturning
	})
	if len(done) == 0 || len(done) == len(vm.FeasibleNodes) {
		return ""
	}
	return slices.MinFunc(done, func(a, b string) int { return load[a] - load[b] })
}

// evacuate evicts launchers, which KubeVirt refuses while it marks their VMs for someone else to move.
func (d *decider) evacuate(launchers []Pod) {
	if len(launchers) == 0 {
		return
	}
	for _, vm := range d.Cluster.KubeVirt.VMIs {
		i := slices.IndexFunc(launchers, func(pod Pod) bool { return pod.VMIUID == vm.UID })
		if i < 0 {
			continue
		}
		if pod := launchers[i]; !vm.Evacuating && pod.UID != "" {
			s := step(RemovePod{Ref: pod.Ref, UID: pod.UID}, podKey(pod), "")
			if a := d.try(s); !a.Refused {
				d.reportFailure(s, a)
			}
		}
		d.wait(about(ds.KindVM, vm.Ref), ds.ReasonEvacuating, "its evictionStrategy is External, so its own controller must move or stop it",
			fmt.Sprintf("check that controller, or annotate it %s=migrate or stop", DrainPolicyAnnotation))
	}
}

func (d *decider) deleteMigrations(which func(Migration) bool) {
	for _, m := range d.Cluster.KubeVirt.Migrations {
		if m.DrainedNode == d.self.Name && !m.Deleting && which(m) {
			d.do(step(DeleteMigration{Ref: m.Ref}, m.String(), m.UID))
			d.work(about(ds.KindVM, Ref{Namespace: m.Namespace, Name: m.VMIName}), ds.ReasonRestoring, "deleting its migration "+m.Name)
		}
	}
}
