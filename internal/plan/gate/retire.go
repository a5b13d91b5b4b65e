package gate

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// replicaMovedOff is closed while a node that retires still has a copy of the volume.
func (g *storageGate) replicaMovedOff(volume model.Volume, c copies) rule.Verdict {
	subject := rule.About(ds.KindVolume, volume.Ref)
	isSurplus := len(c.good) >= volume.NumberOfReplicas
	canMove := len(g.rebuildTargets(ignoringScheduler(volume))) > 0
	v := rule.Open()
	switch {
	case !c.local && len(c.inDoubt()) > 0:
		v.Block(subject, ds.ReasonCopyUnconfirmed, "its replica here has failed, and its copy on "+g.NodeNames(c.inDoubt()...)+" cannot be counted on now",
			"wait until that node is back at work, or uncordon it")
	case !c.local:
		v.Block(subject, ds.ReasonLocalData, "no other node has a good copy of it, and its failed replica on this node may be all that can be salvaged",
			"salvage the volume in Longhorn, or delete it")
	case len(c.rebuilding) > 0:
		return g.checkRebuilds(volume, c)
	case isSurplus || canMove || len(c.unconfirmed) > 0:
		v.Wait(subject, ds.ReasonReplicaStays, "Longhorn is to move its replica off this node", "wait for Longhorn to move it")
		v.Add(g.copyProgress(volume))
	case len(c.good) > 0 && g.Demand.Overrides.AcceptLoss:
		v.Warn(subject, ds.ReasonReplicaStays, "no other node can take its replica, so it is left with fewer than it wants", "lower its number of replicas")
	case len(c.good) > 0:
		v.Block(subject, ds.ReasonReplicaStays, fmt.Sprintf("it wants %d replicas, and no other node can take the one that is here", volume.NumberOfReplicas),
			"add a node, lower its number of replicas, or ask with --accept-redundancy-loss")
	default:
		v.Block(subject, ds.ReasonReplicaStays, "its only good copy is on this node, and no other node can take it", "make room for it on another node, or delete it")
	}
	return v
}

// retirement refuses a site's last node, and warns of each quorum group that is left with no member to spare.
func retirement(f Facts) rule.Verdict {
	v := rule.Open()
	if !f.Demand.Retires {
		return v
	}
	subject := rule.Node(f.Self())
	// A peer that has retired stays cordoned, as if by an administrator, until its Node is deleted.
	works := func(peer model.Node) bool { return !peer.Unschedulable || peer.CordonedByAgent() }
	if !slices.ContainsFunc(f.Cluster.Peers, works) {
		v.Block(subject, ds.ReasonNoTarget, "no other node is at work, so there is nowhere to move anything", "add a node, or uncordon one")
	}
	for _, vm := range f.Cluster.KubeVirt.VMs {
		if vm.StoppedBy(f.Self()) && !vm.Mark.Elsewhere {
			v.Block(rule.About(ds.KindVM, vm.Ref), ds.ReasonCannotMove, "it has been stopped, and only this node would start it again",
				"give the node back and move the VM, or delete it")
		}
	}
	for _, saved := range f.Op.SavedPods {
		v.Block(rule.About(ds.KindPod, saved.Ref), ds.ReasonPodStays, "it has been stopped, and only this node would make it again",
			"give the node back, and then run the pod elsewhere or delete it")
	}
	for _, g := range newRoom(f).groups {
		left := len(g.members) - 1
		if g.members[f.Self()] && left < 3 {
			message := fmt.Sprintf("%s will be left with %s, and lose its majority whenever one is away", g.name, phrase.Count(left, "member", "members"))
			v.Warn(subject, ds.ReasonNoSpareMember, message, "add a member before you delete this Node")
		}
	}
	return v
}
