package gate

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// backingImagesMovedOff is closed while a node that retires has the only file of a backing image.
// Longhorn's eviction copies it to a peer.
func (g *storageGate) backingImagesMovedOff() rule.Verdict {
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
func (g *storageGate) isSafeOnPeer(c model.ImageCopy) bool {
	return c.Ready && slices.ContainsFunc(g.Cluster.Peers, func(peer model.Node) bool {
		node := g.Cluster.Longhorn.Nodes[peer.Name]
		return g.isLive(peer.Name) && !node.EvictionRequested && node.HasReadyDisk(c.Disk)
	})
}

func (g *storageGate) takesImages(peer model.Node) bool {
	node := g.Cluster.Longhorn.Nodes[peer.Name]
	return peer.Ready && !peer.Unschedulable && node.AllowScheduling && slices.ContainsFunc(node.Disks, model.Disk.MayTakeData)
}
