package gate

import (
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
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

// How long workloads wait for instance managers: that of a node which has booted,
// and after a site shutdown that of a peer which may never be switched on.
const (
	bootedManagerTimeout = 2 * time.Minute
	offPeerTimeout       = 45 * time.Second
)

type managerAwaited struct {
	rule.Condition
	node   string
	booted bool
}

// InstanceManagersUp keeps a volume from attaching too early after a boot: Longhorn
// fails each replica whose instance manager is not up at that moment, intact or not.
func InstanceManagersUp(f Facts) rule.Verdict {
	down := map[string]bool{}
	for _, volume := range f.Cluster.Longhorn.Volumes {
		for _, r := range volume.Replicas {
			if volume.Detached && r.HoldsData() && !f.ServesReplicas(r.Node, volume) {
				down[r.Node] = true
			}
		}
	}
	v := rule.Open()
	for _, node := range slices.Sorted(maps.Keys(down)) {
		wait := managerAwaited{node: node, booted: !f.SeemsOff(node)}
		limit := offPeerTimeout
		if wait.booted {
			limit = bootedManagerTimeout
		}
		if f.expectsManagerOn(node) && !f.Clock.Lasted(wait, limit) {
			v.Wait(rule.Node(node), ds.ReasonNodeNotReady, "what was stopped starts once Longhorn's instance manager runs there",
				"wait; it starts without that after a while")
			v.Allow(limit)
		}
	}
	return v
}

// expectsManagerOn is false for a node under an administrator's cordon, which gets none, and for peers that have been up all along.
func (f *Facts) expectsManagerOn(node string) bool {
	if node == f.Self() {
		return !f.Cluster.Self.Unschedulable || f.Cluster.Self.CordonedByAgent()
	}
	return f.Op.WentDownWithSite()
}
