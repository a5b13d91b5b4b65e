package gate

import (
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// How long workloads wait for instance managers: that of a node which has booted,
// and after a site shutdown that of a peer which may never be switched on.
const (
	bootedManagerTimeout = 2 * time.Minute
	offPeerTimeout       = 45 * time.Second
)

type managerAwaited struct {
	timer.Key
	node   string
	booted bool
}

// InstanceManagersUp keeps a volume from attaching too early after a boot: Longhorn
// fails each replica whose instance manager is not up at that moment, intact or not.
func InstanceManagersUp(f Facts) verdict.Verdict {
	down := map[string]bool{}
	for _, volume := range f.Cluster.Longhorn.Volumes {
		for _, r := range volume.Replicas {
			if volume.Detached && r.HoldsData() && !f.ServesReplicas(r.Node, volume) {
				down[r.Node] = true
			}
		}
	}
	v := verdict.Open()
	for _, node := range slices.Sorted(maps.Keys(down)) {
		limit := f.timeoutForManagerOf(node)
		if limit > 0 && !f.Clock.Lasted(managerAwaited{node: node, booted: limit == bootedManagerTimeout}, limit) {
			v.Wait(verdict.Node(node), ds.ReasonNodeNotReady, "what was stopped starts once Longhorn's instance manager runs there",
				"wait; it starts without that after a while")
			v.Allow(limit)
		}
	}
	return v
}

func (f *Facts) timeoutForManagerOf(node string) time.Duration {
	switch {
	case node == f.Self() && f.Cluster.Self.Unschedulable && !f.Cluster.Self.CordonedByAgent(): // it gets none
		return 0
	case node == f.Self():
		return bootedManagerTimeout
	case !f.Op.StoppedWithSite:
		return 0
	case f.SeemsOff(node):
		return offPeerTimeout
	}
	return bootedManagerTimeout
}

// ServesReplicas reports whether the volume's replicas on that node could start now.
func (f *Facts) ServesReplicas(node string, volume model.Volume) bool {
	return f.isLive(node) && !f.SeemsOff(node) && f.Cluster.Longhorn.Nodes[node].InstanceManagers[volume.DataEngine]
}

// SeemsOff reports whether a peer is down, or has not booted since it said that it powers
// off. After the power-on of a site, its Node and Longhorn's objects still tell how it was before.
func (f *Facts) SeemsOff(node string) bool {
	turn := f.TurnOf(node)
	lastSeenLeaving := turn.State == model.TurnLeaving && turn.BootID == f.Nodes[node].BootID
	return node != f.Self() && (!f.Nodes[node].Ready || lastSeenLeaving)
}
