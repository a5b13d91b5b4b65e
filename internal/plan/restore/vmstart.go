package restore

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/rule"
)

// startStage is how far the start of a VM that an agent has halted has come.
type startStage int

const (
	shuttingDown startStage = iota // its old VMI is still there
	off                            // nothing would start it
	haltUndone                     // its old VMI seems to run on, which a late watch would show too
	starting
	started // it runs, or someone else has taken charge of it
)

func startStageOf(vm model.VM, vmi *model.VMI) startStage {
	isOld := vmi != nil && vmi.UID == vm.Mark.VMIUID
	switch {
	case strategyReplaced(vm):
		return started
	case vm.RunStrategy == model.RunHalted && vmi != nil, isOld && vmi.Deleting:
		return shuttingDown
	case vm.RunStrategy != model.RunAlways && vmi == nil:
		// This also covers Harvester, whose webhook turns any change from Halted into the strategy from before.
		return off
	case isOld:
		return haltUndone
	case vmi != nil && vmi.Running && !vmi.Deleting:
		return started
	}
	return starting
}

// strategyReplaced reports whether someone has chosen another run strategy since the halt. That one stands.
func strategyReplaced(vm model.VM) bool {
	if vm.RunStrategy == model.RunHalted {
		return vm.Mark.Started
	}
	return vm.RunStrategy != model.RunAlways && vm.RunStrategy != vm.Mark.RunStrategy
}

// advanceStart takes the next step, if there is one. Only the run strategy Always starts
// a VM for sure. So that comes first, and the VM's own strategy once it runs.
func advanceStart(f gate.Facts, vm model.VM, stage startStage, q *rule.Queue) rule.Verdict {
	switch stage {
	case off:
		return q.EnsureOrBlock(start(f, vm), vm.ResourceVersion)
	case haltUndone:
		// A write that has been tried for this version of the VM was decided on a fresh read already.
		if f.LastAttempt(unmark(vm)).Version != vm.ResourceVersion {
			if fresh := q.Confirm(model.ScopeAll); !fresh.IsOpen() {
				return fresh
			}
		}
		return q.EnsureOrBlock(unmark(vm), vm.ResourceVersion)
	case started:
		return q.EnsureOrBlock(unmark(vm), vm.ResourceVersion)
	}
	return rule.Open()
}

func start(f gate.Facts, vm model.VM) model.SetRunStrategy {
	mark := *vm.Mark
	mark.Started = true
	set := model.SetRunStrategy{Ref: vm.Ref, RunStrategy: model.RunAlways, UsesRunning: vm.UsesRunning, Mark: &mark}
	if vm.HostDisk && !vm.HasHostname { // an agent of the first release has halted it
		mark.Hostname = f.Nodes[mark.Node].Hostname()
		set.Hostname = &mark.Hostname
	}
	return set
}

// unmark gives the VM back as it was before the halt.
func unmark(vm model.VM) model.SetRunStrategy {
	set := model.SetRunStrategy{Ref: vm.Ref, RunStrategy: vm.Mark.RunStrategy, UsesRunning: vm.UsesRunning}
	if strategyReplaced(vm) {
		set.RunStrategy = vm.RunStrategy
	}
	if vm.Mark.Hostname != "" {
		set.Hostname = new("")
	}
	return set
}
