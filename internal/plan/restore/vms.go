package restore

import (
	"cmp"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type vmStarting struct {
	rule.Condition
	ref model.Ref
}

const notRunningYet = "it was stopped, and is being started; it does not run yet"

func whyNotRunning(vm model.VM, vmi *model.VMI) string {
	switch {
	case vmi == nil:
		return vm.Failure
	case vmi.Deleting:
		return "its old instance on " + vmi.Node + " has not ended"
	}
	return cmp.Or(vmi.WhyNotRunning, vm.Failure)
}

func (r *restorer) startVMs() rule.Verdict {
	v := rule.Open()
	for _, vm := range r.Cluster.KubeVirt.VMs {
		if vm.StoppedBy(r.Self()) {
			v.Add(r.startVM(vm))
		}
	}
	return v
}

// startVM is closed for as long as the VM has its mark. That goes when the VM runs, or
// when it is overdue and KubeVirt has taken up the start, so that the agent can add nothing.
func (r *restorer) startVM(vm model.VM) rule.Verdict {
	subject := rule.About(ds.KindVM, vm.Ref)
	vmi := r.Cluster.KubeVirt.VMI(vm.Ref)
	stage := startStageOf(vm, vmi)
	cause := whyNotRunning(vm, vmi)
	v := rule.Working(subject, ds.ReasonRestoring, phrase.WithCause(notRunningYet, cause))
	v.Reached(subject, "start", int(stage))
	v.Add(advanceStart(r.Facts, vm, stage, r.queue))
	if stage == started || !r.isOverdue(vm.Ref, stage) {
		return v
	}

	r.noteNotStarted(vm.Ref, cmp.Or(r.LastAttempt(model.SetRunStrategy{Ref: vm.Ref}).Err, cause))
	if takenUp := stage == starting && (vmi != nil || vm.Mark.RunStrategy == model.RunAlways); takenUp {
		handOver := unmark(vm)
		handOver.Hostname = nil // it stays, or a later instance could start without its host disk
		v.Add(r.queue.EnsureOrBlock(handOver, vm.ResourceVersion))
	}
	return v
}

type guestShuttingDown struct {
	rule.Condition
	ref model.Ref
}

// isOverdue gives a guest three times as long to shut down as a VM has to start.
func (r *restorer) isOverdue(ref model.Ref, stage startStage) bool {
	if stage == shuttingDown {
		return r.Clock.Lasted(guestShuttingDown{ref: ref}, 3*r.Config.StallTimeout)
	}
	return r.Clock.Lasted(vmStarting{ref: ref}, r.Config.StallTimeout)
}

// noteNotStarted records and announces, once, that a VM is overdue.
func (r *restorer) noteNotStarted(ref model.Ref, cause string) {
	if slices.ContainsFunc(r.journal.NotStarted, func(n model.NotStarted) bool { return n.Ref == ref }) {
		return
	}
	note := model.NotStarted{Ref: ref, Cause: phrase.Clip(cmp.Or(cause, "KubeVirt gives no reason"))}
	r.journal.NotStarted = append(r.journal.NotStarted, note)
	r.queue.Announce(model.WarningEvent("VMNotStarted", note.String()))
}

// StillNotStarted leaves out the VMs that have come to run after all, and those that have been deleted.
func StillNotStarted(op model.Operation, kubevirt model.KubeVirt) []model.NotStarted {
	return slices.DeleteFunc(slices.Clone(op.NotStarted), func(n model.NotStarted) bool {
		if vmi := kubevirt.VMI(n.Ref); vmi != nil {
			return vmi.Running && !vmi.Deleting
		}
		hadVM := slices.ContainsFunc(op.Stopped, func(s model.StoppedVM) bool { return s.Ref == n.Ref })
		return hadVM && !slices.ContainsFunc(kubevirt.VMs, func(vm model.VM) bool { return vm.Ref == n.Ref })
	})
}
