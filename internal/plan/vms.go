package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type vmJob struct {
	move     []VMI
	evacuate []Pod // launchers of VMs whose strategy is External
	stop     []stopping
	waiting  int // VMs that are on their way in, or not quite gone

	machines   map[Ref]VM
	migrations map[Ref][]Migration // by VMI
}

// stopping is a VM that must stop.
type stopping struct {
	VMI
	machine   VM
	elsewhere bool
}

func (j vmJob) left() int { return len(j.move) + len(j.evacuate) + len(j.stop) + j.waiting }

// surveyVMs gives each VM its fate.
func (d *decider) surveyVMs(storage storageJob) vmJob {
	kv := d.Cluster.KubeVirt
	j := vmJob{machines: make(map[Ref]VM, len(kv.VMs)), migrations: map[Ref][]Migration{}}
	for _, m := range kv.VMs {
		j.machines[m.Ref] = m
	}
	for _, m := range kv.Migrations {
		vm := Ref{Namespace: m.Namespace, Name: m.VMIName}
		j.migrations[vm] = append(j.migrations[vm], m)
	}
	launchers := map[string]Pod{}
	for _, pod := range d.Cluster.Pods {
		if pod.Role == Launcher {
			launchers[pod.VMIUID] = pod
		}
	}
	known := map[string]bool{}
	for _, vm := range kv.VMIs {
		known[vm.UID] = true
		launcher, hasLauncher := launchers[vm.UID]
		here := vm.Node == d.self.Name || vm.Node == "" && hasLauncher
		offline := slices.IndexFunc(vm.Claims, func(claim Ref) bool { return storage.offlineClaims[claim].Name != "" })
		switch {
		case offline >= 0:
			d.stopForVolume(vm, storage.offlineClaims[vm.Claims[offline]], &j)
		case here:
			d.decideVM(vm, launcher, &j)
		case hasLauncher:
			j.waiting++
			d.awaitLauncher(vm, j.migrations[vm.Ref])
		}
	}
	for _, pod := range d.Cluster.Pods {
		if pod.Role == Launcher && !known[pod.VMIUID] {
			j.waiting++
			d.wait(about(ds.KindPod, pod.Ref), ds.ReasonTerminating, "a VM may still run in this launcher, although its VMI has ended or is not known",
				"wait; if it stays so, check KubeVirt and delete the pod")
		}
	}
	return j
}

// awaitLauncher reports on a VM that runs elsewhere, but has a launcher here.
func (d *decider) awaitLauncher(vm VMI, history []Migration) {
	if slices.ContainsFunc(history, func(m Migration) bool { return m.DrainedNode == d.self.Name && !m.Failed() }) {
		d.work(about(ds.KindVM, vm.Ref), ds.ReasonMigrating, "it has moved to "+vm.Node+", and its launcher here is ending")
	} else {
		d.work(about(ds.KindVM, vm.Ref), ds.ReasonArriving, "it has a launcher on this node; if it migrates here, it is moved again")
	}
}

func (j vmJob) policy(vm VMI) string {
	policy := vm.Policy
	if policy == "" && vm.OwnedByVM {
		policy = j.machines[vm.Ref].Policy
	}
	return strings.ToLower(strings.TrimSpace(policy))
}

// decideVM is the table of eviction strategies.
func (d *decider) decideVM(vm VMI, launcher Pod, j *vmJob) {
	subject, policy, mayStop := about(ds.KindVM, vm.Ref), j.policy(vm), d.overrides().StopVMs
	fits := slices.DeleteFunc(slices.Clone(vm.FeasibleNodes), func(name string) bool { return d.peers[name].IsTieBreaker() })
	obstacle := ""
	switch {
	case !vm.Migratable:
		obstacle = "it is not live-migratable: " + cmp.Or(vm.WhyNotMigratable, "KubeVirt gives no reason")
	case len(fits) == 0:
		obstacle = "no other node fits its selector, affinity, tolerations or devices"
	}
	stop := func(why string) { d.planStop(vm, len(fits) > 0, why, j) }
	mark := j.machines[vm.Ref].Mark

	switch {
	case vm.Deleting || vm.OwnedByVM && mark != nil && j.machines[vm.Ref].RunStrategy == RunHalted:
		stop("it is stopping")
	case policy != "" && policy != "migrate" && policy != "stop":
		if mayStop {
			stop("--stop-vms")
			return
		}
		d.block(subject, ds.ReasonPolicyBlocks, fmt.Sprintf("%s is %q", DrainPolicyAnnotation, policy),
			"stop or move it yourself, set the annotation to migrate or stop, or ask with --stop-vms")
	case d.nowhere:
		stop("there is no node to move it to")
	case policy == "stop":
		stop(DrainPolicyAnnotation + " says so")
	case !vm.Running:
		if mayStop {
			stop("--stop-vms")
			return
		}
		j.waiting++
		d.work(subject, ds.ReasonArriving, "it is starting on this node, and is moved once it runs")
	case policy == "" && vm.EvictionStrategy == "External":
		d.foresee(Evict, ds.KindVM, vm.Ref, "its evictionStrategy is External")
		j.evacuate = append(j.evacuate, Pod{Ref: launcher.Ref, UID: launcher.UID, VMIUID: vm.UID})
	case obstacle == "":
		d.planMove(vm, fits, j)
	case mayStop || policy == "" && vm.EvictionStrategy != "LiveMigrate":
		stop(obstacle)
	default:
		d.block(subject, ds.ReasonCannotMove, obstacle+"; and it must not be stopped",
			fmt.Sprintf("stop it yourself, annotate it %s=stop, or ask with --stop-vms", DrainPolicyAnnotation))
	}
}

func (d *decider) planMove(vm VMI, fits []string, j *vmJob) {
	vm.FeasibleNodes = slices.DeleteFunc(slices.Clone(fits), func(name string) bool { return !d.takesVMs(d.peers[name]) })
	inFlight := slices.ContainsFunc(j.migrations[vm.Ref], Migration.InFlight)
	switch {
	case d.overrides().StopVMs && d.stalled(vm, j.migrations[vm.Ref]):
		d.planStop(vm, true, "it has not moved, and --stop-vms allows it", j)
		return
	case len(vm.FeasibleNodes) == 0 && !inFlight:
		d.block(about(ds.KindVM, vm.Ref), ds.ReasonNoTarget, "the nodes that could take it are down, cordoned or in their turn: "+strings.Join(fits, ", "),
			"bring one of them back, or ask with --stop-vms")
		return
	}
	d.foresee(Move, ds.KindVM, vm.Ref, "")
	j.move = append(j.move, vm)
}

func (d *decider) takesVMs(peer Node) bool {
	turn := d.Cluster.Lease.Turns[peer.Name]
	return peer.Ready && !peer.Unschedulable && peer.Labels[VirtSchedulableLabel] == "true" && (!turn.Held() || turn.State == TurnReturning)
}

func (d *decider) planStop(vm VMI, elsewhere bool, why string, j *vmJob) {
	d.foresee(Stop, ds.KindVM, vm.Ref, why)
	j.stop = append(j.stop, stopping{VMI: vm, machine: j.machines[vm.Ref], elsewhere: elsewhere && !d.nowhere})
}

// stopForVolume stops a VM, on whichever node, whose disk goes down with this node.
func (d *decider) stopForVolume(vm VMI, v Volume, j *vmJob) {
	policy := j.policy(vm)
	// Accepting the loss of redundancy does not allow stopping a VM; lastCopy: allow does.
	allowed := d.lastCopyPolicy(v) == LastCopyAllow && (policy == "" || policy == "migrate")
	if allowed || policy == "stop" || d.overrides().StopVMs {
		d.planStop(vm, false, "the only copy of its volume "+v.Name+" is on this node", j)
		return
	}
	d.block(about(ds.KindVM, vm.Ref), ds.ReasonCannotMove, "the only copy of its volume "+v.Name+" is on this node, and it must not be stopped",
		"stop it yourself, or ask with --stop-vms")
}
