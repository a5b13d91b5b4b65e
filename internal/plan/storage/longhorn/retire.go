package longhorn

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// replicaMovedOff is closed while a node that retires still has a copy of the volume.
func (g *gate) replicaMovedOff(volume model.Volume, c copies) rule.Verdict {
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

// backingImagesMovedOff is closed while a node that retires has the only file of a backing image.
// Longhorn's eviction copies it to a peer.
func (g *gate) backingImagesMovedOff() rule.Verdict {
	v := rule.Open()
	own := g.Cluster.Longhorn.Nodes[g.Self()]
	for _, image := range g.Cluster.Longhorn.BackingImages {
		isHere := slices.ContainsFunc(image.Copies, func(c model.ImageCopy) bool { return !c.Failed && own.HasDisk(c.Disk) })
		if !isHere || slices.ContainsFunc(image.Copies, g.isSafeOnPeer) {
			continue
		}
		subject := rule.About(ds.KindBackingImage, image.Ref)
		if !slices.ContainsFunc(g.Cluster.Peers, g.takesImages) {
			v.Block(subject, ds.ReasonLocalData, "its only file is on this node, and no other node can take it", "make room for it on another node, or delete it")
			continue
		}
		v.Wait(subject, ds.ReasonCopying, "its only file is on this node, and Longhorn is to copy it", "wait; if it stays so, see the BackingImage's events and selectors")
		v.Allow(g.Config.RebuildStartTimeout + timeForOnePercent(image.Size))
		for _, c := range image.Copies {
			v.Reached(subject, c.Disk, c.Progress)
		}
	}
	return v
}

// isSafeOnPeer reports whether the file is whole, on a ready disk of a peer that is up and does not retire too.
func (g *gate) isSafeOnPeer(c model.ImageCopy) bool {
	return c.Ready && slices.ContainsFunc(g.Cluster.Peers, func(peer model.Node) bool {
		node := g.Cluster.Longhorn.Nodes[peer.Name]
		return g.isLive(peer.Name) && !node.EvictionRequested && node.HasReadyDisk(c.Disk)
	})
}

func (g *gate) takesImages(peer model.Node) bool {
	node := g.Cluster.Longhorn.Nodes[peer.Name]
	return peer.Ready && !peer.Unschedulable && node.AllowScheduling && slices.ContainsFunc(node.Disks, model.Disk.MayTakeData)
}

// evictStorage has Longhorn move every replica and backing image off a node that retires. The storage gate waits for them.
func (d *actor) evictStorage() rule.Verdict {
	node, known := d.Cluster.Longhorn.Nodes[d.Self()]
	if !d.Demand.Retires { // one may have been cancelled, while the node stays out for something else
		return d.endEviction()
	}
	if !known || node.EvictionRequested {
		return rule.Open()
	}
	if !d.Journal.StorageEvicted {
		d.Journal.StorageEvicted = true
		d.Journal.StorageWasClosed = !node.AllowScheduling
	}
	v := rule.Working(rule.Node(d.Self()), ds.ReasonReplicaStays, "asking Longhorn to move its replicas")
	v.Add(d.Queue.EnsureOrBlock(model.EvictStorage{Ref: model.Ref{Namespace: d.Cluster.Longhorn.Namespace, Name: d.Self()}, Evict: true}, "evict"))
	return v
}

// endEviction takes back a retirement that has not come about. Replicas that have moved stay where they are.
func (d *actor) endEviction() rule.Verdict {
	if !d.Op.StorageEvicted || !d.Cluster.Longhorn.Nodes[d.Self()].EvictionRequested {
		return rule.Open()
	}
	undo := model.EvictStorage{Ref: model.Ref{Namespace: d.Cluster.Longhorn.Namespace, Name: d.Self()}, AllowScheduling: !d.Op.StorageWasClosed}
	v := rule.Working(rule.Node(d.Self()), ds.ReasonRestoring, "letting Longhorn use it again")
	v.Add(d.Queue.EnsureOrBlock(undo, "undo"))
	return v
}
