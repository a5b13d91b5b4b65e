package plan

import (
	"slices"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// stopVMs shuts guests down cleanly, in a way that can be undone after any crash.
func (d *decider) stopVMs(vms []stopping) {
	op := d.rec.Op
	for _, vm := range vms {
		d.work(about(ds.KindVM, vm.Ref), ds.ReasonStopping, "the guest is shutting down")
		m := vm.machine
		switch {
		case vm.Deleting || m.RunStrategy == RunHalted && vm.OwnedByVM:
			continue
		case vm.OwnedByVM && m.Name == "":
			continue // the watch does not show its VirtualMachine yet
		case vm.OwnedByVM:
			mark := &StopMark{Node: d.self.Name, RunStrategy: m.RunStrategy, Elsewhere: vm.elsewhere}
			if m.Mark != nil { // it was being started again, and the mark has its true strategy
				mark.RunStrategy = m.Mark.RunStrategy
			}
			d.do(step(SetRunStrategy{Ref: m.Ref, RunStrategy: RunHalted, UsesRunning: m.UsesRunning, Mark: mark}, m.String(), m.ResourceVersion))
		default:
			if vm.Manifest != nil && !slices.ContainsFunc(op.Deleted, func(s SavedVMI) bool { return s.Ref == vm.Ref }) {
				op.Deleted = append(op.Deleted, SavedVMI{Ref: vm.Ref, UID: vm.UID, Manifest: vm.Manifest})
			}
			d.do(step(DeleteVMI{Ref: vm.Ref, UID: vm.UID}, vm.String(), vm.UID))
		}
		if d.first(clusterTimer + "stop/" + vm.UID) {
			d.vmEvent(vm.VMI, false, "StoppedForDrain", "stopping for the "+string(op.Kind)+" of "+d.self.Name+"; it is started again afterwards")
		}
	}
}
