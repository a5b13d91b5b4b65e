package estimate

import (
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/turn"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Roll is how long nodes take that each have that much work left, with as many away at once as the limit
// and the quorums allow. Other nodes that are away are taken to stay so. If they leave no room, one node goes at a time.
func (s Site) Roll(work map[string]time.Duration) time.Duration {
	away := map[string]bool{}
	for _, node := range s.Nodes {
		if _, rolls := work[node.Name]; !rolls && isAway(node) {
			away[node.Name] = true
		}
	}
	roll := inLanes(slices.Collect(maps.Values(work)), turn.MaxUnavailable(s.Config, len(s.Nodes))-len(away))
	for _, group := range turn.QuorumGroups(s.Config, s.Nodes) {
		lanes := group.MaxUnavailable()
		var ofGroup []time.Duration
		for _, member := range group.Members {
			ofGroup = append(ofGroup, work[member])
			if away[member] {
				lanes--
			}
		}
		roll = max(roll, inLanes(ofGroup, lanes))
	}
	return roll
}

// RollLeft is the work that is left in a roll whose remaining nodes have each spent that much of their turns.
func (s Site) RollLeft(operation ds.Operation, spent map[string]time.Duration) (left time.Duration, known bool) {
	work := map[string]time.Duration{}
	for node := range spent {
		usual := s.TimesOf(node, operation)
		if usual.Samples == 0 {
			return 0, false
		}
		work[node] = max(0, usual.Total-spent[node])
	}
	return s.Roll(work), true
}

func isAway(node model.Node) bool { return !node.Ready || node.CordonedByAgent() }

// inLanes is when the last turn ends if that many run at once. It starts with the shortest,
// as an order starts with the node that has the least to migrate.
func inLanes(turns []time.Duration, lanes int) time.Duration {
	ends := make([]time.Duration, max(1, min(lanes, len(turns))))
	for _, turn := range slices.Sorted(slices.Values(turns)) {
		ends[slices.Index(ends, slices.Min(ends))] += turn
	}
	return slices.Max(ends)
}
