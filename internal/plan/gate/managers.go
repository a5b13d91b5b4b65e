package gate

import (
	"slices"
)

// longhornKeepsManager reports whether Longhorn's own budget will hold this
// node's instance manager for good, although the storage gate is open. The
// manager then goes with the host. Longhorn is stricter than the gate in three
// ways: it protects failed replicas too, it counts no copy on a cordoned peer,
// and it never detaches a standby volume.
func (f *Facts) longhornKeepsManager() bool {
	longhorn := f.Cluster.Longhorn
	for _, volume := range longhorn.Volumes {
		if volume.Standby && slices.Contains(volume.AttachedTo, f.Self()) {
			return true
		}
		protectedHere := false
		copyOnPeer := false
		for _, r := range volume.Replicas {
			node := f.Nodes[r.Node]
			switch {
			case r.Node == f.Self() && longhorn.EvictsAll:
				return true
			case r.Node == f.Self():
				protectedHere = protectedHere || r.WasHealthy || r.Failed
			case r.WasHealthy && !r.Failed && node.Ready && !node.Unschedulable:
				copyOnPeer = copyOnPeer || longhorn.Nodes[r.Node].InstanceManagers[volume.DataEngine]
			}
		}
		if protectedHere && !copyOnPeer {
			return true
		}
	}
	return false
}
