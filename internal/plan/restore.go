package plan

import (
	"maps"
	"slices"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// How long what was stopped waits for instance managers: this node's own, and
// after a site shutdown those of peers, which may never be switched on.
const (
	ownManagerPatience  = 2 * time.Minute
	peerManagerPatience = 45 * time.Second
)

// restore starts all that the operation has stopped.
func (d *decider) restore() {
	op := d.rec.Op
	halted := func(m VM) bool { return m.StoppedBy(d.self.Name) }
	stopped := len(op.Deleted)+len(op.Scaled) > 0 || slices.ContainsFunc(d.Cluster.KubeVirt.VMs, halted)
	if !stopped || op.StorageDown && d.blocked(d.awaitManagers) {
		return
	}
	d.restoreMachines(func(StopMark) bool { return true })
	d.recreateVMs()
	d.scaleUp()
}

// awaitManagers keeps a volume from attaching too early: Longhorn fails each
// replica whose instance manager is not up at that moment, intact or not.
func (d *decider) awaitManagers() {
	lh, down := d.Cluster.Longhorn, map[string]bool{}
	for _, v := range lh.Volumes {
		for _, r := range v.Replicas {
			if v.Detached && r.HoldsData() && (!lh.Nodes[r.Node].InstanceManagers[v.DataEngine] || !d.live(r.Node)) {
				down[r.Node] = true
			}
		}
	}
	for _, node := range slices.Sorted(maps.Keys(down)) {
		own := node == d.self.Name
		if own && !d.self.Unschedulable && !d.lasted(clusterTimer+"managers", ownManagerPatience) ||
			!own && d.rec.Op.Site && !d.lasted(clusterTimer+"managers", peerManagerPatience) {
			d.wait(aboutNode(node), ds.ReasonNodeNotReady, "what was stopped starts once Longhorn's instance manager runs there",
				"wait; it starts without that after a while")
		}
	}
}

// restoreMachines starts the VirtualMachines that we halted. Only Always starts
// a VM for sure, so that comes first and its own strategy once it exists.
func (d *decider) restoreMachines(which func(StopMark) bool) {
	var instances map[Ref]VMI
	for _, m := range d.Cluster.KubeVirt.VMs {
		if !m.StoppedBy(d.self.Name) || !which(*m.Mark) {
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
		d.do(step(set, m.String(), m.ResourceVersion))
	}
}

func (d *decider) instances() map[Ref]VMI {
	instances := make(map[Ref]VMI, len(d.Cluster.KubeVirt.VMIs))
	for _, vm := range d.Cluster.KubeVirt.VMIs {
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
	op.Deleted = slices.DeleteFunc(op.Deleted, func(saved SavedVMI) bool {
		vm, exists := instances[saved.Ref]
		if exists && vm.UID != saved.UID {
			return true
		}
		d.work(about(ds.KindVM, saved.Ref), ds.ReasonRestoring, "it is created again")
		if !exists {
			return d.doOnce(step(CreateVMI{Ref: saved.Ref, Manifest: saved.Manifest}, saved.String(), saved.UID))
		}
		// It was recorded, but the deletion may never have been sent.
		return !vm.Deleting && d.confirm("undo")
	})
}
