package workload

import (
	"cmp"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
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
func advanceStart(f rule.Facts, vm model.VM, stage startStage, q *rule.Queue) rule.Verdict {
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

func start(f rule.Facts, vm model.VM) model.SetRunStrategy {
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

type vmStarting rule.Each[model.Ref]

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

func (d *actor) startVMs() rule.Verdict {
	v := rule.Open()
	for _, vm := range d.Cluster.KubeVirt.VMs {
		if vm.StoppedBy(d.Self()) {
			v.Add(d.startVM(vm))
		}
	}
	return v
}

// startVM is closed for as long as the VM has its mark. That goes when the VM runs, or
// when it is overdue and KubeVirt has taken up the start, so that the agent can add nothing.
func (d *actor) startVM(vm model.VM) rule.Verdict {
	subject := rule.About(ds.KindVM, vm.Ref)
	vmi := d.Cluster.KubeVirt.VMI(vm.Ref)
	stage := startStageOf(vm, vmi)
	cause := whyNotRunning(vm, vmi)
	v := rule.Working(subject, ds.ReasonRestoring, phrase.WithCause(notRunningYet, cause))
	v.Reached(subject, "start", int(stage))
	v.Add(advanceStart(d.Facts, vm, stage, d.Queue))
	if stage == started || !d.isOverdue(vm.Ref, stage) {
		return v
	}

	d.noteNotStarted(vm.Ref, cmp.Or(d.LastAttempt(model.SetRunStrategy{Ref: vm.Ref}).Err, cause))
	if takenUp := stage == starting && (vmi != nil || vm.Mark.RunStrategy == model.RunAlways); takenUp {
		handOver := unmark(vm)
		handOver.Hostname = nil // it stays, or a later instance could start without its host disk
		v.Add(d.Queue.EnsureOrBlock(handOver, vm.ResourceVersion))
	}
	return v
}

type guestShuttingDown rule.Each[model.Ref]

func (d *actor) isOverdue(ref model.Ref, stage startStage) bool {
	if stage == shuttingDown {
		return d.Clock.Lasted(guestShuttingDown{Of: ref}, d.Limits().GuestShutdown)
	}
	return d.Clock.Lasted(vmStarting{Of: ref}, d.Limits().VMStart)
}

// noteNotStarted records and announces, once, that a VM is overdue.
func (d *actor) noteNotStarted(ref model.Ref, cause string) {
	if _, isNoted := rule.Find(d.Journal.NotStarted, ref); isNoted {
		return
	}
	note := model.NotStarted{Ref: ref, Cause: phrase.Clip(cmp.Or(cause, "KubeVirt gives no reason"))}
	d.Journal.NotStarted = append(d.Journal.NotStarted, note)
	d.Queue.Announce(model.WarningEvent("VMNotStarted", note.String()))
}

// StillNotStarted leaves out the VMs that have come to run after all, and those that have been deleted.
func StillNotStarted(op model.Operation, kubevirt model.KubeVirt) []model.NotStarted {
	return slices.DeleteFunc(slices.Clone(op.NotStarted), func(n model.NotStarted) bool {
		if vmi := kubevirt.VMI(n.Ref); vmi != nil {
			return vmi.Running && !vmi.Deleting
		}
		_, hadVM := rule.Find(op.Stopped, n.Ref)
		_, hasVM := rule.Find(kubevirt.VMs, n.Ref)
		return hadVM && !hasVM
	})
}

// startElsewhereTimeout is how long a drain waits for a VM to run on a peer. One
// that finds no room there has this node again after the boot, and is looked at then.
const startElsewhereTimeout = time.Minute

type lateStartAnnounced rule.Each[model.Ref]

// startVMsElsewhere starts, in mid-drain, the halted VMs that may run on another node.
func startVMsElsewhere(f rule.Facts, q *rule.Queue) rule.Verdict {
	v := rule.Open()
	for _, vm := range f.Cluster.KubeVirt.VMs {
		if !vm.StoppedBy(f.Self()) || !vm.Mark.Elsewhere || vm.HostDisk {
			continue
		}
		subject := rule.About(ds.KindVM, vm.Ref)
		vmi := f.Cluster.KubeVirt.VMI(vm.Ref)
		stage := startStageOf(vm, vmi)
		steps := advanceStart(f, vm, stage, q)
		switch {
		case stage == started && f.Complete: // only its mark is left, which must not take Complete back
		case stage == starting && f.LapsedOrComplete(vmStarting{Of: vm.Ref}, startElsewhereTimeout):
			message := phrase.WithCause("it was stopped, and does not run on a peer yet", whyNotRunning(vm, vmi))
			v.Warn(subject, ds.ReasonVMNotStarted, message, "make room for it, or it waits for this node")
			if f.Clock.Began(lateStartAnnounced{Of: vm.Ref}) {
				q.Announce(model.WarningEvent("VMNotStarted", vm.String()+": "+message).On(vm.String() + " " + phrase.Time(f.Op.StartedAt)))
			}
		default:
			v.InProgress(subject, ds.ReasonRestoring, phrase.WithCause(notRunningYet, whyNotRunning(vm, vmi)))
			v.Allow(startElsewhereTimeout)
			v.Add(steps)
		}
	}
	return v
}

// recreateVMI makes an ownerless VMI again, and is open once it runs, or has been created and is overdue.
// The record has the only copy of its manifest, so a creation that fails is tried for ever.
func (d *actor) recreateVMI(saved model.SavedVMI) rule.Verdict {
	subject := rule.About(ds.KindVM, saved.Ref)
	v := rule.Working(subject, ds.ReasonRestoring, "it is created again")
	vmi := d.Cluster.KubeVirt.VMI(saved.Ref)
	switch {
	case vmi == nil:
		create := model.CreateVMI{Ref: saved.Ref, Manifest: saved.Manifest, Hostname: saved.Hostname}
		attempt := d.Queue.RunToSuccess(create, saved.UID, rule.MaxBackoff)
		if attempt.NotFound {
			d.Queue.Announce(model.WarningEvent("VMNotStarted", saved.String()+" is not created again, since its namespace has been deleted"))
			return rule.Open()
		}
		if d.isOverdue(saved.Ref, starting) {
			d.noteNotStarted(saved.Ref, cmp.Or(attempt.Err, "it has ended at once"))
			if attempt.Succeeded() {
				return rule.Open()
			}
		}
		v.Add(rule.Failure(create, attempt))
	case vmi.UID != saved.UID && vmi.Running:
		return rule.Open()
	case vmi.UID != saved.UID:
		if d.isOverdue(saved.Ref, starting) {
			d.noteNotStarted(saved.Ref, vmi.WhyNotRunning)
			return rule.Open()
		}
		return rule.Working(subject, ds.ReasonRestoring, phrase.WithCause("it has been created again, and is starting", vmi.WhyNotRunning))
	case !vmi.Deleting:
		// The deletion was recorded, but may never have been sent. A watch that lags would show the same.
		return d.Queue.Confirm(model.ScopeAll)
	}
	return v
}
