package drain

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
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
		vmi := stop.VMI
		v.InProgress(verdict.About(ds.KindVM, vmi.Ref), ds.ReasonStopping, "the guest is shutting down")
		switch {
		case vmi.Deleting || stop.VM.RunStrategy == model.RunHalted:
			continue
		case vmi.OwnedByVM && stop.VM.Name == "":
			continue // the watch does not show its VirtualMachine yet
		case vmi.OwnedByVM:
			v.Add(d.halt(stop.VM, stop.Elsewhere))
		default:
			v.Add(d.deleteVMI(vmi))
		}
		if d.Clock.Began(vmiStopping{uid: vmi.UID}) {
			event := model.NormalEvent("StoppedForDrain", "stopping for the "+string(d.Op.Kind)+" of "+d.Self()+"; it is started again afterwards")
			d.queue.Announce(event.About(ds.KindVM, vmi.Ref, vmi.UID))
		}
	}
	return v
}

func (d *drainer) halt(vm model.VM, elsewhere bool) verdict.Verdict {
	mark := model.StopMark{Node: d.Self(), RunStrategy: vm.RunStrategy, Elsewhere: elsewhere}
	if vm.Mark != nil { // it was being started again, and the mark has its true strategy
		mark.RunStrategy = vm.Mark.RunStrategy
	}
	stopped := model.StoppedVM{Ref: vm.Ref, Mark: mark}
	if !slices.Contains(d.journal.Stopped, stopped) {
		d.journal.Stopped = slices.DeleteFunc(d.journal.Stopped, func(earlier model.StoppedVM) bool { return earlier.Ref == vm.Ref })
		d.journal.Stopped = append(d.journal.Stopped, stopped)
	}
	return d.queue.EnsureOrBlock(model.SetRunStrategy{Ref: vm.Ref, RunStrategy: model.RunHalted, UsesRunning: vm.UsesRunning, Mark: &mark}, vm.ResourceVersion)
}

func (d *drainer) deleteVMI(vmi model.VMI) verdict.Verdict {
	saved := slices.ContainsFunc(d.journal.Deleted, func(s model.SavedVMI) bool { return s.Ref == vmi.Ref })
	if vmi.Manifest != nil && !saved {
		d.journal.Deleted = append(d.journal.Deleted, model.SavedVMI{Ref: vmi.Ref, UID: vmi.UID, Manifest: vmi.Manifest})
	}
	return d.queue.EnsureOrBlock(model.DeleteVMI{Ref: vmi.Ref, UID: vmi.UID}, vmi.UID)
}
