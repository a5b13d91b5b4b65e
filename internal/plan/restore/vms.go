package restore

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/step"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// startElsewhereTimeout is how long a drain waits for a VM to run on a peer. One
// that finds no room there has this node again after the boot, and is looked at then.
const startElsewhereTimeout = time.Minute

// StartVMsElsewhere starts, in mid-drain, the halted VMs that may run on another node.
func StartVMsElsewhere(f gate.Facts, q *step.Queue) verdict.Verdict {
	v := verdict.Open()
	for _, vm := range f.Cluster.KubeVirt.VMs {
		if !vm.StoppedBy(f.Self()) || !vm.Mark.Elsewhere {
			continue
		}
		vmi := f.Cluster.KubeVirt.VMI(vm.Ref)
		stage := startStageOf(vm, vmi)
		if stage == starting && f.Lapsed(vmStarting{ref: vm.Ref}, startElsewhereTimeout) {
			continue
		}
		v.InProgress(verdict.About(ds.KindVM, vm.Ref), ds.ReasonRestoring, "it is started again")
		if stage == starting {
			v.Allow(startElsewhereTimeout)
		}
		v.Add(advanceStart(vm, stage, q))
	}
	return v
}

// startStage is how far the start of a VM that an agent has halted has come.
type startStage int

const (
	shuttingDown startStage = iota // its old VMI is still there, and would be taken for the new one
	halted                         // nothing would start it
	starting
	started // it runs, or someone else has taken charge of it
)

func startStageOf(vm model.VM, vmi *model.VMI) startStage {
	hasVMI := vmi != nil && !vmi.Deleting
	switch {
	case vm.RunStrategy == model.RunHalted && vmi != nil:
		return shuttingDown
	case vm.RunStrategy == model.RunHalted:
		return halted
	case strategyReplaced(vm), hasVMI && vmi.Running:
		return started
	case vm.RunStrategy != model.RunAlways && vmi == nil:
		// Harvester's webhook turns any change from Halted into the strategy from before, which may start nothing.
		return halted
	}
	return starting
}

// strategyReplaced reports whether someone has chosen another run strategy since the halt. That one stands.
func strategyReplaced(vm model.VM) bool {
	return !slices.Contains([]string{model.RunHalted, model.RunAlways, vm.Mark.RunStrategy}, vm.RunStrategy)
}

// advanceStart takes the next step, if there is one. Only the run strategy Always starts
// a VM for sure. So that comes first, and the VM's own strategy once it runs.
func advanceStart(vm model.VM, stage startStage, q *step.Queue) verdict.Verdict {
	switch stage {
	case halted:
		start := model.SetRunStrategy{Ref: vm.Ref, RunStrategy: model.RunAlways, UsesRunning: vm.UsesRunning, Mark: vm.Mark}
		return q.EnsureOrBlock(start, vm.ResourceVersion)
	case started:
		return unmark(vm, q)
	}
	return verdict.Open()
}

// unmark gives the VM back as it was before the halt.
func unmark(vm model.VM, q *step.Queue) verdict.Verdict {
	set := model.SetRunStrategy{Ref: vm.Ref, RunStrategy: vm.Mark.RunStrategy, UsesRunning: vm.UsesRunning}
	if strategyReplaced(vm) {
		set.RunStrategy = vm.RunStrategy
	}
	if vm.Mark.Hostname != "" {
		set.Hostname = new("")
	}
	return q.EnsureOrBlock(set, vm.ResourceVersion)
}

func (r *restorer) startVMs() verdict.Verdict {
	v := verdict.Open()
	for _, vm := range r.Cluster.KubeVirt.VMs {
		if vm.StoppedBy(r.Self()) {
			v.Add(r.startVM(vm))
		}
	}
	return v
}

// startVM is closed for as long as the VM has its mark. That goes when the VM runs, or
// when it is overdue and KubeVirt has taken up the start, so that the agent can add nothing.
func (r *restorer) startVM(vm model.VM) verdict.Verdict {
	subject := verdict.About(ds.KindVM, vm.Ref)
	vmi := r.Cluster.KubeVirt.VMI(vm.Ref)
	stage := startStageOf(vm, vmi)
	steps := advanceStart(vm, stage, r.queue)
	cause := vm.Failure
	if vmi != nil {
		cause = cmp.Or(vmi.WhyNotRunning, cause)
	}
	v := verdict.Working(subject, ds.ReasonRestoring, phrase.WithCause("it is started again", cause))
	v.Reached(subject, "start", int(stage))
	v.Add(steps)
	if stage == shuttingDown || stage == started {
		return v
	}
	if last := r.LastAttempt(model.SetRunStrategy{Ref: vm.Ref}); last.Failed() {
		cause = last.Err
	}
	// Without the hostname in its selector, a VMI that is made later could start without its host disk.
	keepsHost := vmi != nil || vm.Mark.Hostname == ""
	takenUp := stage == starting && (vmi != nil || vm.Failure != "" || vm.Mark.RunStrategy == model.RunAlways)
	if r.startIsOverdue(vm.Ref, cause) && takenUp && keepsHost {
		v.Add(unmark(vm, r.queue))
	}
	return v
}

type vmStarting struct {
	timer.Key
	ref model.Ref
}

// startIsOverdue times the start of a VM, and notes one that takes too long.
func (r *restorer) startIsOverdue(ref model.Ref, cause string) bool {
	if !r.Clock.Lasted(vmStarting{ref: ref}, r.Config.StallTimeout) {
		return false
	}
	if !slices.ContainsFunc(r.journal.NotStarted, func(n model.NotStarted) bool { return n.Ref == ref }) {
		cause = phrase.Clip(cmp.Or(cause, "KubeVirt gives no reason"))
		r.journal.NotStarted = append(r.journal.NotStarted, model.NotStarted{Ref: ref, Cause: cause})
		message := fmt.Sprintf("%s was stopped for a drain, and does not run again after %s: %s", ref, phrase.Duration(r.Config.StallTimeout), cause)
		r.queue.Announce(model.WarningEvent("VMNotStarted", message))
	}
	return true
}

// StillNotStarted leaves out the VMs that have come to run after all.
func StillNotStarted(noted []model.NotStarted, kubevirt model.KubeVirt) []model.NotStarted {
	return slices.DeleteFunc(slices.Clone(noted), func(n model.NotStarted) bool {
		vmi := kubevirt.VMI(n.Ref)
		return vmi != nil && vmi.Running
	})
}
