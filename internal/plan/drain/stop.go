package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type vmiStopping struct {
	timer.Key
	uid string
}

// stopVMs shuts guests down cleanly, in a way that can be undone after any crash.
func (d *drainer) stopVMs() verdict.Verdict {
	v := verdict.Open()
	for _, stop := range d.report.Work.VMs.Stop {
		v.Add(d.stopVM(stop))
	}
	return v
}

func (d *drainer) stopVM(stop gate.Stop) verdict.Verdict {
	vmi := stop.VMI
	subject := verdict.About(ds.KindVM, vmi.Ref)
	var last model.Attempt
	switch {
	case vmi.Deleting || stop.VM.RunStrategy == model.RunHalted:
		return verdict.Working(subject, ds.ReasonStopping, "the guest is shutting down")
	case vmi.OwnedByVM && stop.VM.Name == "":
		return verdict.Working(subject, ds.ReasonStopping, "it is stopped once the watch shows its VirtualMachine")
	case vmi.OwnedByVM:
		last = d.halt(stop)
	default:
		last = d.deleteVMI(stop)
	}
	if d.Clock.Began(vmiStopping{uid: vmi.UID}) {
		event := model.NormalEvent("StoppedForDrain", "stopping for the "+string(d.Op.Kind)+" of "+d.Self()+"; it is started again afterwards")
		d.queue.Announce(event.About(ds.KindVM, vmi.Ref, vmi.UID))
	}
	if !last.Failed() {
		return verdict.Working(subject, ds.ReasonStopping, "it is being stopped")
	}
	v := verdict.Open()
	v.Wait(subject, ds.ReasonStopRefused, "it still runs, because the API refuses to stop it: "+last.Err,
		"it is tried again by itself; correct what the refusal names, or shut the guest down yourself")
	return v
}

func (d *drainer) halt(stop gate.Stop) model.Attempt {
	vm := stop.VM
	mark := model.StopMark{Node: d.Self(), RunStrategy: vm.RunStrategy, Elsewhere: stop.Elsewhere, Bound: stop.Bound, Hostname: stop.Hostname}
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
	return d.queue.Ensure(halt, vm.ResourceVersion)
}

// trialValidFor is how old the dry run of a VMI's creation may be when the VMI is deleted.
const trialValidFor = 5 * time.Second

// deleteVMI first saves one that nothing else would make again.
func (d *drainer) deleteVMI(stop gate.Stop) model.Attempt {
	vmi := stop.VMI
	if vmi.Manifest != nil {
		trial := model.TryCreateVMI{Ref: vmi.Ref, Manifest: vmi.Manifest}
		d.queue.Poll(trial, d.Op.ID, trialValidFor)
		last := d.LastAttempt(trial)
		if !last.Succeeded() || d.Clock.Passed(last.Ended+trialValidFor) {
			return last
		}
		d.save(model.SavedVMI{Ref: vmi.Ref, UID: vmi.UID, Manifest: vmi.Manifest, Hostname: stop.Hostname})
	}
	return d.queue.Ensure(model.DeleteVMI{Ref: vmi.Ref, UID: vmi.UID}, vmi.UID)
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
