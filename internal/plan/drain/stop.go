package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// stopVMs shuts guests down cleanly, in a way that can be undone after any crash.
func (d *drainer) stopVMs() rule.Verdict {
	v := rule.Open()
	var running []gate.Stop
	for _, stop := range d.report.Work.VMs.Stop {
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
func (d *drainer) confirmNoMigration() rule.Verdict {
	if d.Op.State == model.Hurrying {
		return rule.Open()
	}
	wasRead := d.Clock.Latch(readBeforeStop{}, d.queue.HasFreshRead())
	if wasRead && !d.Clock.Lasted(readBeforeStop{}, freshFor) {
		d.queue.UseFreshRead()
		return rule.Open()
	}
	d.Clock.Stop(readBeforeStop{})
	return d.queue.Confirm(model.ScopeAll)
}

func (d *drainer) stopVM(stop gate.Stop) rule.Verdict {
	vmi := stop.VMI
	if vmi.OwnedByVM && stop.VM.Name == "" {
		return rule.Working(rule.About(ds.KindVM, vmi.Ref), ds.ReasonStopping, "it is stopped once the watch shows its VirtualMachine")
	}
	if admitted := d.awaitDryRun(vmi); !admitted.IsOpen() {
		return admitted
	}
	stepsBefore := len(d.queue.Steps)
	if vmi.OwnedByVM {
		d.halt(stop)
	} else {
		d.deleteVMI(stop)
	}
	if isSent := len(d.queue.Steps) > stepsBefore; isSent && d.lastStop(stop).Err == "" { // and is no retry
		d.announceStop(vmi)
	}
	return d.describeStop(stop, d.lastStop(stop))
}

func (d *drainer) announceStop(vmi model.VMI) {
	event := model.NormalEvent("StoppedForDrain", "stopping for the "+string(d.Op.Kind)+" of "+d.Self()+"; it is started again afterwards")
	d.queue.Announce(event.About(ds.KindVM, vmi.Ref, vmi.UID))
}

func (d *drainer) lastStop(stop gate.Stop) model.Attempt {
	if stop.VMI.OwnedByVM {
		return d.LastAttempt(model.SetRunStrategy{Ref: stop.VMI.Ref})
	}
	return d.LastAttempt(model.DeleteVMI{Ref: stop.VMI.Ref})
}

func (d *drainer) describeStop(stop gate.Stop, last model.Attempt) rule.Verdict {
	subject := rule.About(ds.KindVM, stop.VMI.Ref)
	if !last.Failed() {
		return rule.Working(subject, ds.ReasonStopping, "it is being stopped")
	}
	v := rule.Open()
	v.Wait(subject, ds.ReasonStopRefused, "it still runs, because the API refuses to stop it: "+last.Err,
		"it is tried again by itself; correct what the refusal names, or shut the guest down yourself")
	return v
}

func (d *drainer) halt(stop gate.Stop) {
	vm := stop.VM
	mark := model.StopMark{Node: d.Self(), RunStrategy: vm.RunStrategy, VMIUID: stop.VMI.UID, Elsewhere: stop.Elsewhere, Bound: stop.Bound, Hostname: stop.Hostname}
	if vm.Mark != nil { // it was being started again, and the mark knows how it was before
		mark.RunStrategy = vm.Mark.RunStrategy
		mark.Hostname = cmp.Or(vm.Mark.Hostname, mark.Hostname)
	}
	stopped := model.StoppedVM{Ref: vm.Ref, Mark: mark}
	if !slices.Contains(d.journal.Stopped, stopped) {
		d.journal.Stopped = slices.DeleteFunc(d.journal.Stopped, func(earlier model.StoppedVM) bool { return earlier.Ref == vm.Ref })
		d.journal.Stopped = append(d.journal.Stopped, stopped)
	}
	halt := model.SetRunStrategy{Ref: vm.Ref, RunStrategy: model.RunHalted, UsesRunning: vm.UsesRunning, Mark: &mark}
	if mark.Hostname != "" {
		halt.Hostname = &mark.Hostname
	}
	d.queue.Ensure(halt, vm.ResourceVersion)
}

// awaitDryRun is open if admission has just said that it would take the VMI again, or if the agent need not make it again.
func (d *drainer) awaitDryRun(vmi model.VMI) rule.Verdict {
	if !vmi.IsOwnerless() {
		return rule.Open()
	}
	return d.awaitAdmission(gate.DryRunOf(vmi), rule.About(ds.KindVM, vmi.Ref), ds.ReasonStopping, "virt-api")
}

// deleteVMI first saves one that nothing else would make again.
func (d *drainer) deleteVMI(stop gate.Stop) {
	vmi := stop.VMI
	if vmi.IsOwnerless() {
		d.save(model.SavedVMI{Ref: vmi.Ref, UID: vmi.UID, Manifest: vmi.Manifest, Hostname: stop.Hostname})
	}
	d.queue.Ensure(model.DeleteVMI{Ref: vmi.Ref, UID: vmi.UID}, vmi.UID)
}

// save replaces an earlier instance of that name, which this one has been made from.
func (d *drainer) save(vmi model.SavedVMI) {
	i := slices.IndexFunc(d.journal.Deleted, func(earlier model.SavedVMI) bool { return earlier.Ref == vmi.Ref })
	switch {
	case i < 0:
		d.journal.Deleted = append(d.journal.Deleted, vmi)
	case d.journal.Deleted[i].UID != vmi.UID:
		d.journal.Deleted[i] = vmi
	}
}
