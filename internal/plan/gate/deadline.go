package gate

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// hurriedStallTimeout stands in for drain.stallTimeout under a deadline, so that every wait which can lapse soon does.
const hurriedStallTimeout = 5 * time.Second

// CheckForDeadline finds what there is to stop. No hold, turn or copy counts,
// and what would need a person is left to go down with the host.
func CheckForDeadline(f Facts) Report {
	f.Config.StallTimeout = min(f.Config.StallTimeout, hurriedStallTimeout)
	r := Report{Mode: SiteShutdown, Holds: rule.Open(), Preconditions: rule.Open(), Turn: rule.Open()}
	r.Work, r.Memory, r.Workloads = survey(f, r.Mode)
	return r
}

func (f *Facts) hurries() bool { return f.Op.State == model.Hurrying }

// PeersJoined is closed while a peer that is up has not said that it shuts down
// too. It may be about to, and then needs this node's replicas and API to stop.
func PeersJoined(f Facts) rule.Verdict {
	v := rule.Open()
	for _, peer := range f.Cluster.Peers {
		if !stops(peer, f.TurnOf(peer.Name)) {
			v.Wait(rule.Node(peer.Name), ds.ReasonPeerStopping, "it may be about to shut down too", "wait; it is not waited for beyond a few seconds")
		}
	}
	return v
}
