package gate

import (
	"github.com/zedkube/zedkube/internal/model"
)

// ServesReplicas reports whether the volume's replicas on that node could start now.
func (f *Facts) ServesReplicas(node string, volume model.Volume) bool {
	// A node that has booted under a cordon has no instance manager, whatever its object still says.
	n := f.Nodes[node]
	bootedCordoned := n.Unschedulable && n.CordonedByAgent() && n.Annotations[model.CordonAnnotation] != n.BootID
	return f.isLive(node) && !f.SeemsOff(node) && !bootedCordoned && f.Cluster.Longhorn.Nodes[node].InstanceManagers[volume.DataEngine]
}

// SeemsOff reports whether a peer is down, or has not booted since it said that it shuts
// down. After the power-on of a site, its Node and Longhorn's objects still tell how it was before.
func (f *Facts) SeemsOff(node string) bool {
	turn := f.TurnOf(node)
	lastSeenLeaving := turn.Shutdown && turn.OnItsWayOut() && turn.BootID == f.Nodes[node].BootID
	return node != f.Self() && (!f.Nodes[node].Ready || lastSeenLeaving)
}
