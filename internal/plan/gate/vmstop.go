package gate

import (
	"cmp"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// stopForVolume stops a VMI, on whichever node, whose disk goes down with this node.
func (g *vmGate) stopForVolume(vmi model.VMI, volume model.Volume) rule.Verdict {
	policy := g.policyOf(vmi)
	why := "the only copy of its volume " + volume.Name + " is on this node"
	// Accepting the loss of redundancy does not allow stopping a VM; lastCopy: allow does.
	volumeAllows := g.lastCopyPolicy(volume) == model.LastCopyAllow && (policy == policyUnset || policy == policyMigrate)
	v := rule.Open()
	if volumeAllows || policy == policyStop || g.Demand.Overrides.StopVMs {
		v.Add(g.planStop(vmi, true, why)) // it is bound to its volume
	} else {
		v.Block(rule.About(ds.KindVM, vmi.Ref), ds.ReasonCannotMove, why+", and it must not be stopped", "stop it yourself, or ask with --stop-vms")
	}
	return v
}

// planStop stops the VMI, unless it might then not start again. One that is bound cannot run without this node.
func (g *vmGate) planStop(vmi model.VMI, bound bool, why string) rule.Verdict {
	stop := g.newStop(vmi, bound)
	if g.Demand.Retires && (!stop.Elsewhere || vmi.IsOwnerless()) {
		v := rule.Open()
		v.Block(rule.About(ds.KindVM, vmi.Ref), ds.ReasonCannotMove, why+"; and only this node would start it again", "move, stop or delete it yourself")
		return v
	}
	v := rule.Open()
	if !g.isStopping(vmi) {
		g.prepareStop(vmi)
		v = rule.All(g.awaitMigrationBeforeStop(vmi), g.checkAdmission(vmi))
	}
	if !v.NeedsPerson() {
		g.work.forecast.add(model.Stop, ds.KindVM, vmi.Ref, why)
	}
	if v.IsOpen() {
		g.work.Stop = append(g.work.Stop, stop)
	} else {
		g.work.Unsettled++
	}
	return v
}

func (g *vmGate) newStop(vmi model.VMI, bound bool) Stop {
	stop := Stop{VMI: vmi, VM: g.ownerOf(vmi), Bound: bound || vmi.HostDisk}
	stop.Elsewhere = !stop.Bound && !g.mode.StopsEverything()
	if vmi.HostDisk && !stop.VM.HasHostname {
		stop.Hostname = g.Nodes[cmp.Or(vmi.Node, g.Self())].Hostname()
	}
	return stop
}

// prepareStop asks for the steps that must come before it.
func (g *vmGate) prepareStop(vmi model.VMI) {
	if migration, inFlight := g.migrationsOf(vmi).InFlight(); inFlight && migration.DrainedNode == g.Self() {
		g.work.Abort = append(g.work.Abort, migration)
	}
	if vmi.IsOwnerless() {
		g.work.DryRuns = append(g.work.DryRuns, DryRunOf(vmi))
	}
}

func (g *vmGate) isStopping(vmi model.VMI) bool {
	vm := g.ownerOf(vmi)
	return vmi.Deleting || vm.Mark != nil && vm.RunStrategy == model.RunHalted
}

// awaitMigrationBeforeStop is closed while the VMI migrates. KubeVirt refuses to
// start a VM that was stopped in a migration of its storage, or to another cluster.
func (g *vmGate) awaitMigrationBeforeStop(vmi model.VMI) rule.Verdict {
	subject := rule.About(ds.KindVM, vmi.Ref)
	migration, inFlight := g.migrationsOf(vmi).InFlight()
	v := g.MigrationProgress(g.migrations[vmi.Ref])
	switch {
	case inFlight && migration.DrainedNode == g.Self():
		v.InProgress(subject, ds.ReasonMigrating, "it is stopped once its migration has been aborted")
	case inFlight:
		v.Wait(subject, ds.ReasonMigrating, "it is stopped only after someone else's migration of it, "+migration.Name, "wait, or delete that migration")
	case vmi.MigrationUID != "" && !slices.ContainsFunc(g.migrations[vmi.Ref], func(m model.Migration) bool { return m.UID == vmi.MigrationUID }):
		v.Wait(subject, ds.ReasonMigrating, "it is stopped only after the migration that its status shows", "wait; if it stays so, check virt-handler")
	case vmi.ChangingVolumes:
		v.Wait(subject, ds.ReasonMigrating, "it is stopped only after its volumes have been migrated", "wait, or give the VM its old volumes back")
	}
	return v
}

// DryRunOf is the step that asks whether a VMI without an owner could be created again.
func DryRunOf(vmi model.VMI) model.DryRunCreateVMI {
	return model.DryRunCreateVMI{Ref: vmi.Ref, Manifest: vmi.Manifest}
}

// checkAdmission makes sure that a VMI without an owner could be created again.
// Admission checks a whole spec by today's rules, which one that runs may not meet.
func (g *vmGate) checkAdmission(vmi model.VMI) rule.Verdict {
	v := rule.Open()
	if !vmi.IsOwnerless() {
		return v
	}
	subject := rule.About(ds.KindVM, vmi.Ref)
	switch last := g.LastAttempt(DryRunOf(vmi)); {
	case last.Ended == 0:
		v.Unknown(subject, ds.ReasonReading, "it has no VirtualMachine, and it is not yet known whether it could be created again", "wait for the dry run")
	case last.Denied && g.hurries():
		v.Wait(subject, ds.ReasonCannotRestart, "it could not be created again after a stop, so it runs to the end: "+last.Err, "shut the guest down yourself")
	case last.Denied:
		v.Block(subject, ds.ReasonCannotRestart, "it has no VirtualMachine, and could not be created again after a stop: "+last.Err,
			"remove the cause of that refusal, or save its spec and delete it yourself")
	}
	return v
}
