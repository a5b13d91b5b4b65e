package plan

import (
	"slices"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// stopVMs shuts guests down cleanly, in a way that can be undone after any crash.
func (d *decider) stopVMs(vms []stopping) {
	op := d.rec.Op
	for _, vm := range vms {
		d.work(about(ds.KindVM, vm.Ref), ds.ReasonStopping, "the guest is shutting down")
		m := vm.machine
		switch {
		case vm.Deleting || m.RunStrategy == RunHalted && vm.HasMachine:
			continue
		case vm.HasMachine && m.Name == "":
			continue // the watch does not show its VirtualMachine yet
		case vm.HasMachine:
			mark := &StopMark{Node: d.self.Name, RunStrategy: m.RunStrategy, Elsewhere: vm.elsewhere}
			if m.Mark != nil { // it was being started again, and the mark has its true strategy
				mark.RunStrategy = m.Mark.RunStrategy
			}
			d.do(step(SetRunStrategy{Ref: m.Ref, RunStrategy: RunHalted, UsesRunning: m.UsesRunning, Mark: mark}, m.String(), m.Version))
		default:
			if vm.Manifest != nil && !slices.ContainsFunc(op.Deleted, func(s SavedVM) bool { return s.Ref == vm.Ref }) {
				op.Deleted = append(op.Deleted, SavedVM{Ref: vm.Ref, UID: vm.UID, Manifest: vm.Manifest})
			}
			d.do(step(DeleteVM{Ref: vm.Ref, UID: vm.UID}, vm.String(), vm.UID))
		}
		if d.first(clusterTimer + "stop/" + vm.UID) {
			d.vmEvent(vm.VM, false, "StoppedForDrain", "stopping for the "+string(op.Kind)+" of "+d.self.Name+"; it is started again afterwards")
		}
	}
}

// restoreMachines starts the VirtualMachines that we halted. Only Always starts
// a VM for sure, so that comes first and its own strategy once it exists.
func (d *decider) restoreMachines(which func(StopMark) bool) {
	var instances map[Ref]VM
	for _, m := range d.Cluster.KubeVirt.Machines {
		if m.Mark == nil || m.Mark.Node != d.self.Name || !which(*m.Mark) {
			continue
		}
		if instances == nil {
			instances = d.instances()
		}
		vm, exists := instances[m.Ref]
		set := SetRunStrategy{Ref: m.Ref, RunStrategy: m.Mark.RunStrategy, UsesRunning: m.UsesRunning}
		d.work(about(ds.KindVM, m.Ref), ds.ReasonRestoring, "it is started again")
		switch {
		case m.RunStrategy != RunHalted && m.RunStrategy != RunAlways:
			set.RunStrategy = m.RunStrategy // someone has chosen another since
		case m.RunStrategy == RunHalted && exists && d.rec.Op.Stage != Returning:
			continue // it is still shutting down
		case m.Mark.RunStrategy == RunAlways:
		case m.RunStrategy == RunHalted && exists:
			continue // what stops now would not be started by its own strategy
		case m.RunStrategy == RunHalted:
			set.RunStrategy, set.Mark = RunAlways, m.Mark
		case !exists || vm.Deleting:
			continue
		}
		d.do(step(set, m.String(), m.Version))
	}
}

func (d *decider) instances() map[Ref]VM {
	instances := make(map[Ref]VM, len(d.Cluster.KubeVirt.VMs))
	for _, vm := range d.Cluster.KubeVirt.VMs {
		instances[vm.Ref] = vm
	}
	return instances
}

// recreateVMs makes the ownerless VMIs again that we deleted.
func (d *decider) recreateVMs() {
	op := d.rec.Op
	if len(op.Deleted) == 0 {
		return
	}
	instances := d.instances()
	op.Deleted = slices.DeleteFunc(op.Deleted, func(saved SavedVM) bool {
		vm, exists := instances[saved.Ref]
		if exists && vm.UID != saved.UID {
			return true
		}
		d.work(about(ds.KindVM, saved.Ref), ds.ReasonRestoring, "it is created again")
		if !exists {
			return d.doOnce(step(CreateVM{Ref: saved.Ref, Manifest: saved.Manifest}, saved.String(), saved.UID))
		}
		// It was recorded, but the deletion may never have been sent.
		return !vm.Deleting && d.confirm("undo")
	})
}
