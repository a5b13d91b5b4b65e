package workload

import (
	"cmp"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/storage"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// stopForVolume stops a VMI, on whichever node, whose disk goes down with this node.
func (s *surveyor) stopForVolume(vmi model.VMI, volume storage.Offline) {
	policy := s.policyOf(vmi)
	why := "the only copy of its volume " + volume.Name + " is on this node"
	// Accepting the loss of redundancy does not allow stopping a VM; lastCopy: allow does.
	volumeAllows := volume.MayStopVMs && (policy == policyUnset || policy == policyMigrate)
	if volumeAllows || policy == policyStop || s.Demand.Overrides.StopVMs {
		s.planStop(vmi, true, why) // it is bound to its volume
	} else {
		s.verdict.Block(rule.About(ds.KindVM, vmi.Ref), ds.ReasonCannotMove, why+", and it must not be stopped", "stop it yourself, or ask with --stop-vms")
	}
}

// planStop stops the VMI, unless it might then not start again. One that is bound cannot run without this node.
func (s *surveyor) planStop(vmi model.VMI, bound bool, why string) {
	stop := s.newStop(vmi, bound)
	if s.Demand.Retires && (!stop.Elsewhere || vmi.IsOwnerless()) {
		s.verdict.Block(rule.About(ds.KindVM, vmi.Ref), ds.ReasonCannotMove, why+"; and only this node would start it again", "move, stop or delete it yourself")
		return
	}
	v := rule.Open()
	if !s.isStopping(vmi) {
		v = rule.All(s.awaitMigrationBeforeStop(vmi), s.checkAdmission(vmi))
	}
	if !v.NeedsPerson() {
		s.forecast.Add(model.Stop, ds.KindVM, vmi.Ref, why)
	}
	if v.IsOpen() {
		s.stops = append(s.stops, stop)
	} else {
		s.unsettled++
	}
	s.verdict.Add(v)
}

func (s *surveyor) newStop(vmi model.VMI, bound bool) stop {
	stop := stop{VMI: vmi, VM: s.ownerOf(vmi), Bound: bound || vmi.HostDisk}
	stop.Elsewhere = !stop.Bound && !s.Mode.StopsEverything()
	if vmi.HostDisk && !stop.VM.HasHostname {
		stop.Hostname = s.Nodes[cmp.Or(vmi.Node, s.Self())].Hostname()
	}
	return stop
}

func (s *surveyor) isStopping(vmi model.VMI) bool {
	vm := s.ownerOf(vmi)
	return vmi.Deleting || vm.Mark != nil && vm.RunStrategy == model.RunHalted
}

// awaitMigrationBeforeStop is closed while the VMI migrates. KubeVirt refuses to
// start a VM that was stopped in a migration of its storage, or to another cluster.
func (s *surveyor) awaitMigrationBeforeStop(vmi model.VMI) rule.Verdict {
	subject := rule.About(ds.KindVM, vmi.Ref)
	migration, inFlight := s.migrationsOf(vmi).InFlight()
	v := s.migrationProgress(s.migrations[vmi.Ref])
	switch {
	case inFlight && migration.DrainedNode == s.Self():
		s.aborts = append(s.aborts, migration)
		v.InProgress(subject, ds.ReasonMigrating, "it is stopped once its migration has been aborted")
	case inFlight:
		v.Wait(subject, ds.ReasonMigrating, "it is stopped only after someone else's migration of it, "+migration.Name, "wait, or delete that migration")
	case vmi.MigrationUID != "" && !slices.ContainsFunc(s.migrations[vmi.Ref], func(m model.Migration) bool { return m.UID == vmi.MigrationUID }):
		v.Wait(subject, ds.ReasonMigrating, "it is stopped only after the migration that its status shows", "wait; if it stays so, check virt-handler")
	case vmi.ChangingVolumes:
		v.Wait(subject, ds.ReasonMigrating, "it is stopped only after its volumes have been migrated", "wait, or give the VM its old volumes back")
	}
	return v
}

// dryRunOf is the step that asks whether a VMI without an owner could be created again.
func dryRunOf(vmi model.VMI) model.DryRunCreateVMI {
	return model.DryRunCreateVMI{Ref: vmi.Ref, Manifest: vmi.Manifest}
}

// checkAdmission makes sure that a VMI without an owner could be created again.
// Admission checks a whole spec by today's rules, which one that runs may not meet.
func (s *surveyor) checkAdmission(vmi model.VMI) rule.Verdict {
	v := rule.Open()
	if !vmi.IsOwnerless() {
		return v
	}
	subject := rule.About(ds.KindVM, vmi.Ref)
	s.reads = append(s.reads, read{dryRunOf(vmi), dryRunEvery})
	switch last := s.LastAttempt(dryRunOf(vmi)); {
	case last.Ended == 0:
		v.Unknown(subject, ds.ReasonReading, "it has no VirtualMachine, and it is not yet known whether it could be created again", "wait for the dry run")
	case last.Denied && s.Hurries():
		v.Wait(subject, ds.ReasonCannotRestart, "it could not be created again after a stop, so it runs to the end: "+last.Err, "shut the guest down yourself")
	case last.Denied:
		v.Block(subject, ds.ReasonCannotRestart, "it has no VirtualMachine, and could not be created again after a stop: "+last.Err,
			"remove the cause of that refusal, or save its spec and delete it yourself")
	}
	return v
}

// stopVMs shuts guests down cleanly, in a way that can be undone after any crash.
func (d *actor) stopVMs() rule.Verdict {
	v := rule.Open()
	var running []stop
	for _, stop := range d.stops {
		if stop.VMI.Deleting || stop.VM.RunStrategy == model.RunHalted {
			v.InProgress(rule.About(ds.KindVM, stop.VMI.Ref), ds.ReasonStopping, "the guest is shutting down")
		} else {
			running = append(running, stop)
		}
	}
	if len(running) == 0 {
		return v
	}
	fresh := d.confirmNoMigration()
	for _, stop := range running {
		if fresh.IsOpen() {
			v.Add(d.stopVM(stop))
		} else {
			v.Add(d.describeStop(stop, d.lastStop(stop)))
		}
	}
	v.Add(fresh)
	return v
}

// freshFor is how long a fresh read lets VMs be stopped.
const freshFor = 15 * time.Second

type readBeforeStop struct{ rule.Condition }

// confirmNoMigration is open shortly after a fresh read, since a watch may be late in showing someone else's migration.
func (d *actor) confirmNoMigration() rule.Verdict {
	if d.Hurries() {
		return rule.Open()
	}
	wasRead := d.Clock.Latch(readBeforeStop{}, d.Queue.HasFreshRead())
	if wasRead && !d.Clock.Lasted(readBeforeStop{}, freshFor) {
		d.Queue.UseFreshRead()
		return rule.Open()
	}
	d.Clock.Stop(readBeforeStop{})
	return d.Queue.Confirm(model.ScopeAll)
}

func (d *actor) stopVM(stop stop) rule.Verdict {
	vmi := stop.VMI
	if vmi.OwnedByVM && stop.VM.Name == "" {
		return rule.Working(rule.About(ds.KindVM, vmi.Ref), ds.ReasonStopping, "it is stopped once the watch shows its VirtualMachine")
	}
	if vmi.IsOwnerless() { // nothing else would make it again
		if admitted := d.awaitAdmission(dryRunOf(vmi), rule.About(ds.KindVM, vmi.Ref), ds.ReasonStopping, "virt-api"); !admitted.IsOpen() {
			return admitted
		}
		rule.Put(&d.Journal.Deleted, model.SavedVMI{Ref: vmi.Ref, UID: vmi.UID, Manifest: vmi.Manifest, Hostname: stop.Hostname})
	}
	stepsBefore := len(d.Queue.Steps)
	if vmi.OwnedByVM {
		d.halt(stop)
	} else {
		d.Queue.Ensure(model.DeleteVMI{Ref: vmi.Ref, UID: vmi.UID}, vmi.UID)
	}
	if isSent := len(d.Queue.Steps) > stepsBefore; isSent && d.lastStop(stop).Err == "" { // and is no retry
		d.announceStop(vmi)
	}
	return d.describeStop(stop, d.lastStop(stop))
}

func (d *actor) announceStop(vmi model.VMI) {
	event := model.NormalEvent("StoppedForDrain", "stopping for the "+string(d.Op.Kind)+" of "+d.Self()+"; it is started again afterwards")
	d.Queue.Announce(event.About(ds.KindVM, vmi.Ref, vmi.UID))
}

func (d *actor) lastStop(stop stop) model.Attempt {
	if stop.VMI.OwnedByVM {
		return d.LastAttempt(model.SetRunStrategy{Ref: stop.VMI.Ref})
	}
	return d.LastAttempt(model.DeleteVMI{Ref: stop.VMI.Ref})
}

func (d *actor) describeStop(stop stop, last model.Attempt) rule.Verdict {
	subject := rule.About(ds.KindVM, stop.VMI.Ref)
	if !last.Failed() {
		return rule.Working(subject, ds.ReasonStopping, "it is being stopped")
	}
	return rule.Waiting(subject, ds.ReasonStopRefused, "it still runs, because the API refuses to stop it: "+last.Err,
		"it is tried again by itself; correct what the refusal names, or shut the guest down yourself")
}

func (d *actor) halt(stop stop) {
	vm := stop.VM
	mark := model.StopMark{Node: d.Self(), RunStrategy: vm.RunStrategy, VMIUID: stop.VMI.UID, Elsewhere: stop.Elsewhere, Bound: stop.Bound, Hostname: stop.Hostname}
	if vm.Mark != nil { // it was being started again, and the mark knows how it was before
		mark.RunStrategy = vm.Mark.RunStrategy
		mark.Hostname = cmp.Or(vm.Mark.Hostname, mark.Hostname)
	}
	rule.Put(&d.Journal.Stopped, model.StoppedVM{Ref: vm.Ref, Mark: mark})
	halt := model.SetRunStrategy{Ref: vm.Ref, RunStrategy: model.RunHalted, UsesRunning: vm.UsesRunning, Mark: &mark}
	if mark.Hostname != "" {
		halt.Hostname = &mark.Hostname
	}
	d.Queue.Ensure(halt, vm.ResourceVersion)
}
