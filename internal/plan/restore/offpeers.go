package restore

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// adoptAfter is how long after its own power-on a node leaves a peer to start its own VMs.
const adoptAfter = 2 * time.Minute

type ownerSeemsReady struct {
	rule.Condition
	node string
}

// startVMsOfOffPeers starts, after a shutdown of the site, the VMs that a peer which
// stays off has halted. Every node that is up does so; the VM's version lets one of them win.
func (r *restorer) startVMsOfOffPeers() rule.Verdict {
	v := rule.Open()
	if !r.Op.WentDownWithSite() || r.Demand.StaysDown {
		return v
	}
	for _, vm := range r.Cluster.KubeVirt.VMs {
		if vm.Mark == nil || !r.SeemsOff(vm.Mark.Node) {
			continue
		}
		owner := r.Nodes[vm.Mark.Node]
		subject := rule.Node(vm.Mark.Node)
		// The Node of a peer that is off says Ready until the control plane has been up for a while.
		mayBeOff := owner.Ready && !r.Clock.Lasted(ownerSeemsReady{node: owner.Name}, adoptAfter)
		obstacle := r.obstacleToAdopting(vm, owner)
		switch {
		case !r.Clock.Passed(r.FirstSeenUptime+adoptAfter) || mayBeOff:
			v.Wait(subject, ds.ReasonOwnerOff, "it has stopped "+vm.String()+", and has not come up since",
				"switch it on; its peers start its VMs "+phrase.Duration(adoptAfter)+" after their own power-on")
			v.Allow(adoptAfter)
		case obstacle != "" && r.awaitsStorageOf(vm):
			v.Wait(subject, ds.ReasonOwnerOff, "it has stopped "+vm.String()+", which is started once Longhorn serves its volumes", "wait for Longhorn to start on the other nodes")
			v.Allow(r.Config.RebuildStartTimeout)
		case obstacle != "":
			v.Warn(subject, ds.ReasonOwnerOff, vm.String()+" stays halted until that node is back: "+obstacle, "switch it on, or reboot it")
		default:
			v.Add(r.startVM(vm))
		}
	}
	return v
}

type storageAwaited struct {
	rule.Condition
	vm model.Ref
}

// awaitsStorageOf reports, for a limited time, that a node which is up has a copy of one of the VM's volumes, and does not serve it yet.
func (r *restorer) awaitsStorageOf(vm model.VM) bool {
	comesUp := slices.ContainsFunc(r.Cluster.Longhorn.Volumes, func(volume model.Volume) bool {
		return slices.Contains(vm.Claims, volume.Claim) && slices.ContainsFunc(volume.Replicas, func(replica model.Replica) bool {
			return replica.HoldsData() && !r.SeemsOff(replica.Node) && !r.ServesReplicas(replica.Node, volume)
		})
	})
	return comesUp && !r.Clock.Lasted(storageAwaited{vm: vm.Ref}, r.Config.RebuildStartTimeout)
}

// obstacleToAdopting says why the VM cannot run without the node that has halted it, or "".
func (r *restorer) obstacleToAdopting(vm model.VM, owner model.Node) string {
	if owner.Ready {
		return "the node has not lost its power, so its agent may still be stopping it"
	}
	if vm.Mark.Bound || vm.HostDisk {
		return "no other node can run it"
	}
	for _, volume := range r.Cluster.Longhorn.Volumes {
		serves := func(replica model.Replica) bool { return replica.HoldsData() && r.ServesReplicas(replica.Node, volume) }
		hasData := slices.ContainsFunc(volume.Replicas, model.Replica.HoldsData)
		if slices.Contains(vm.Claims, volume.Claim) && hasData && !slices.ContainsFunc(volume.Replicas, serves) {
			return "no node that is up has a copy of its volume " + volume.Name
		}
	}
	return ""
}
