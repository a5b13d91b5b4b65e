package restore

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// startElsewhereTimeout is how long a drain waits for a VM to run on a peer. One
// that finds no room there has this node again after the boot, and is looked at then.
const startElsewhereTimeout = time.Minute

type lateStartAnnounced struct {
	rule.Condition
	ref model.Ref
}

// StartVMsElsewhere starts, in mid-drain, the halted VMs that may run on another node.
func StartVMsElsewhere(f gate.Facts, q *rule.Queue) rule.Verdict {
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
		case stage == starting && f.LapsedOrComplete(vmStarting{ref: vm.Ref}, startElsewhereTimeout):
			message := phrase.WithCause("it was stopped, and does not run on a peer yet", whyNotRunning(vm, vmi))
			v.Warn(subject, ds.ReasonVMNotStarted, message, "make room for it, or it waits for this node")
			if f.Clock.Began(lateStartAnnounced{ref: vm.Ref}) {
				q.Announce(model.WarningEvent("VMNotStarted", vm.String()+": "+message))
			}
		default:
			v.InProgress(subject, ds.ReasonRestoring, phrase.WithCause(notRunningYet, whyNotRunning(vm, vmi)))
			v.Allow(startElsewhereTimeout)
			v.Add(steps)
		}
	}
	return v
}
