package restore

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/step"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// DeleteMigrations deletes some of the migrations that this node's agent has
// created, which aborts those in flight. It is open once none is left to delete.
func DeleteMigrations(f gate.Facts, q *step.Queue, which func(model.Migration) bool) verdict.Verdict {
	v := verdict.Open()
	for _, m := range f.Cluster.KubeVirt.Migrations {
		if m.DrainedNode == f.Self() && !m.Deleting && which(m) {
			v.Add(q.EnsureOrBlock(model.DeleteMigration{Ref: m.Ref}, m.UID))
			v.InProgress(verdict.About(ds.KindVM, m.VMI()), ds.ReasonRestoring, "deleting its migration "+m.Name)
		}
	}
	return v
}

// StartVMsElsewhere starts, in mid-drain, the halted VMs that may run on another node.
func StartVMsElsewhere(f gate.Facts, q *step.Queue) verdict.Verdict {
	v := verdict.Open()
	for _, vm := range f.Cluster.KubeVirt.VMs {
		if !vm.StoppedBy(f.Self()) || !vm.Mark.Elsewhere {
			continue
		}
		vmi := findVMI(f.Cluster, vm.Ref)
		v.InProgress(verdict.About(ds.KindVM, vm.Ref), ds.ReasonRestoring, "it is started again")
		stillShuttingDown := vm.RunStrategy == model.RunHalted && vmi != nil
		if !stillShuttingDown {
			v.Add(startVM(vm, vmi, q))
		}
	}
	return v
}

func (r *restorer) startVMs() verdict.Verdict {
	v := verdict.Open()
	for _, vm := range r.Cluster.KubeVirt.VMs {
		if vm.StoppedBy(r.Self()) {
			v.InProgress(verdict.About(ds.KindVM, vm.Ref), ds.ReasonRestoring, "it is started again")
			v.Add(startVM(vm, findVMI(r.Cluster, vm.Ref), r.queue))
		}
	}
	return v
}

// startVM takes the next step with a VM that the agent has halted. Only the run
// strategy Always starts a VM for sure. So that comes first, and the VM's own
// strategy once it has a VMI. The mark goes with the last step.
func startVM(vm model.VM, vmi *model.VMI, q *step.Queue) verdict.Verdict {
	set := model.SetRunStrategy{Ref: vm.Ref, RunStrategy: vm.Mark.RunStrategy, UsesRunning: vm.UsesRunning}
	halted := vm.RunStrategy == model.RunHalted
	switch {
	case !halted && vm.RunStrategy != model.RunAlways: // someone has chosen another strategy since, which stands
		set.RunStrategy = vm.RunStrategy
	case vm.Mark.RunStrategy == model.RunAlways: // one step is enough
	case halted && vmi != nil: // wait: the VMI that is ending would be taken for the new one
		return verdict.Open()
	case halted:
		set.RunStrategy = model.RunAlways
		set.Mark = vm.Mark
	case vmi == nil || vmi.Deleting: // wait for the new VMI
		return verdict.Open()
	}
	return q.EnsureOrBlock(set, vm.ResourceVersion)
}

func findVMI(c model.Cluster, ref model.Ref) *model.VMI {
	for i := range c.KubeVirt.VMIs {
		if c.KubeVirt.VMIs[i].Ref == ref {
			return new(c.KubeVirt.VMIs[i])
		}
	}
	return nil
}

// recreateVMIs makes the ownerless VMIs again that the agent has deleted.
func (r *restorer) recreateVMIs() verdict.Verdict {
	v := verdict.Open()
	var left []model.SavedVMI
	for _, saved := range r.journal.Deleted {
		back := r.recreateVMI(saved)
		v.Add(back)
		if !back.IsOpen() {
			left = append(left, saved)
		}
	}
	r.journal.Deleted = left
	return v
}

// recreateVMI is open once the VMI exists, and will go on existing.
func (r *restorer) recreateVMI(saved model.SavedVMI) verdict.Verdict {
	v := verdict.Working(verdict.About(ds.KindVM, saved.Ref), ds.ReasonRestoring, "it is created again")
	vmi := findVMI(r.Cluster, saved.Ref)
	switch {
	case vmi == nil:
		create := model.CreateVMI{Ref: saved.Ref, Manifest: saved.Manifest}
		attempt := r.queue.RunToSuccess(create, saved.UID, step.MaxBackoff)
		if attempt.Succeeded() {
			return verdict.Open()
		}
		v.Add(step.Failure(create, attempt))
	case vmi.UID != saved.UID:
		return verdict.Open()
	case !vmi.Deleting:
		// The deletion was recorded, but may never have been sent. A watch that lags would show the same.
		return r.queue.Confirm(model.ScopeAll)
	}
	return v
}
