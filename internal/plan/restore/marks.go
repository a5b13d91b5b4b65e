package restore

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// AdoptCopies returns the cluster with the marks on volumes of nodes that have been deleted made this
// node's. They then block no copy, and this node's way back removes the extra replicas.
func AdoptCopies(c model.Cluster) model.Cluster {
	nodes := gate.IndexNodes(c)
	isOrphan := func(volume model.Volume) bool { return volume.Mark != nil && nodes[volume.Mark.Node].Name == "" }
	if !slices.ContainsFunc(c.Longhorn.Volumes, isOrphan) {
		return c
	}
	c.Longhorn.Volumes = slices.Clone(c.Longhorn.Volumes)
	for i, volume := range c.Longhorn.Volumes {
		if isOrphan(volume) {
			mark := *volume.Mark
			mark.Node = c.Self.Name
			c.Longhorn.Volumes[i].Mark = &mark
		}
	}
	return c
}

// RepairMarks returns the cluster with each damaged mark replaced by the
// operation's own copy of it. The verdict warns of those that it has no copy of.
func RepairMarks(c model.Cluster, op model.Operation) (model.Cluster, rule.Verdict) {
	v := rule.Open()
	if slices.ContainsFunc(c.KubeVirt.VMs, func(vm model.VM) bool { return vm.MarkDamaged }) {
		c.KubeVirt.VMs = slices.Clone(c.KubeVirt.VMs)
	}
	for i, vm := range c.KubeVirt.VMs {
		if !vm.MarkDamaged {
			continue
		}
		if kept := slices.IndexFunc(op.Stopped, func(s model.StoppedVM) bool { return s.Ref == vm.Ref }); kept >= 0 {
			c.KubeVirt.VMs[i].Mark = new(op.Stopped[kept].Mark)
			continue
		}
		v.Warn(rule.About(ds.KindVM, vm.Ref), ds.ReasonMarkDamaged,
			"its annotation "+model.StopAnnotation+" cannot be read, so this node will not start it again",
			"unless the node that stopped it is still draining, start the VirtualMachine and remove the annotation; zedkube cancel clears this warning")
	}

	if slices.ContainsFunc(c.Longhorn.Volumes, func(volume model.Volume) bool { return volume.MarkDamaged }) {
		c.Longhorn.Volumes = slices.Clone(c.Longhorn.Volumes)
	}
	for i, volume := range c.Longhorn.Volumes {
		if !volume.MarkDamaged {
			continue
		}
		if kept := slices.IndexFunc(op.Copied, func(c model.CopiedVolume) bool { return c.Ref == volume.Ref }); kept >= 0 {
			c.Longhorn.Volumes[i].Mark = new(op.Copied[kept].Mark)
			continue
		}
		v.Warn(rule.About(ds.KindVolume, volume.Ref), ds.ReasonMarkDamaged,
			"its annotation "+model.CopyAnnotation+" cannot be read, so this node will not remove its extra replica",
			"check its number of replicas and remove the annotation; zedkube cancel clears this warning")
	}
	return c, v
}
