// Package estimate says how long a node or a roll will take, going by the site's own history.
package estimate

import (
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Site is what the estimates go by.
type Site struct {
	Config model.Config
	Nodes  []model.Node
	// History has each node's recent operations.
	History map[string][]model.Summary
}

// Turn is how long a node usually holds its turn. The wait for it is not included.
type Turn struct {
	// Drain lasts until the node is empty, and Down from then until it has booted.
	// Total has both, and the way back to work.
	Drain, Down, Total time.Duration
	// Samples counts the reboots that these are the medians of. With 0 nothing is known.
	Samples int
	// OfPeers is set if they are other nodes' reboots, because this one has none.
	OfPeers bool
}

// For is how long an operation takes. Nothing is known of the way back from a drain or a shutdown, so they end with the drain.
func (t Turn) For(operation ds.Operation) time.Duration {
	if operation == ds.Reboot || operation == ds.Update {
		return t.Total
	}
	return t.Drain
}

// TurnOf goes by the node's own past, or else by the whole site's. Updates stand in
// for plain reboots, and the other way round, only where the site has no others.
func (s Site) TurnOf(node string, operation ds.Operation) Turn {
	kinds := []ds.Operation{ds.Reboot, ds.Update}
	if operation == ds.Update {
		slices.Reverse(kinds)
	}
	for _, kind := range kinds {
		if own := samples(s.History[node], kind); len(own) > 0 {
			return medians(own)
		}
		var all []Turn
		for _, history := range s.History {
			all = append(all, samples(history, kind)...)
		}
		if len(all) > 0 {
			turn := medians(all)
			turn.OfPeers = true
			return turn
		}
	}
	return Turn{}
}

func samples(history []model.Summary, kind ds.Operation) (turns []Turn) {
	for _, summary := range history {
		if summary.Operation == kind && isUsual(summary) {
			turns = append(turns, turnIn(summary.Timings))
		}
	}
	return turns
}

// isUsual leaves out a reboot that has skipped its drain, as its message tells, and one of a node that a drain has kept out.
func isUsual(summary model.Summary) bool {
	keptOut := slices.ContainsFunc(summary.Requests, func(r ds.Request) bool { return r.Operation == ds.Drain })
	return summary.Outcome == model.Succeeded && summary.Message == "" && !keptOut
}

func turnIn(timings []ds.Timing) (turn Turn) {
	for _, timing := range timings {
		took := time.Duration(timing.Seconds * float64(time.Second))
		switch timing.Phase {
		case ds.Staging, ds.Checking, ds.Blocked, ds.WaitingForTurn:
			continue
		case ds.Complete:
			turn.Down += took
		case ds.OnTrial, ds.Recovering, ds.BackingOut: // the way back counts only in the total
		default:
			turn.Drain += took
		}
		turn.Total += took
	}
	return turn
}

func medians(turns []Turn) Turn {
	median := func(part func(Turn) time.Duration) time.Duration {
		var values []time.Duration
		for _, turn := range turns {
			values = append(values, part(turn))
		}
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return Turn{
		Drain:   median(func(t Turn) time.Duration { return t.Drain }),
		Down:    median(func(t Turn) time.Duration { return t.Down }),
		Total:   median(func(t Turn) time.Duration { return t.Total }),
		Samples: len(turns),
	}
}

// Roll is how long nodes take that each have that much work left, with as many away at once as the limit and the quorums allow.
func (s Site) Roll(work map[string]time.Duration) time.Duration {
	roll := inLanes(slices.Collect(maps.Values(work)), gate.MaxUnavailable(s.Config, len(s.Nodes)))
	for _, group := range gate.QuorumGroups(s.Config, s.Nodes) {
		var ofGroup []time.Duration
		for _, member := range group.Members {
			ofGroup = append(ofGroup, work[member])
		}
		roll = max(roll, inLanes(ofGroup, group.MaxUnavailable()))
	}
	return roll
}

// inLanes is when the last turn ends if that many run at once. Like the queue, it starts with the shortest.
func inLanes(turns []time.Duration, lanes int) time.Duration {
	ends := make([]time.Duration, max(1, min(lanes, len(turns))))
	for _, turn := range slices.Sorted(slices.Values(turns)) {
		ends[slices.Index(ends, slices.Min(ends))] += turn
	}
	return slices.Max(ends)
}

// OutlastsReplenishment reports whether Longhorn is likely to stop waiting for the node's replicas before it is
// back, and so to copy them whole. Only an attached volume misses a replica.
func (t Turn) OutlastsReplenishment(node string, longhorn model.Longhorn) bool {
	missesNode := func(v model.Volume) bool {
		return v.Attached && slices.ContainsFunc(v.Replicas, func(r model.Replica) bool { return r.Node == node && r.HoldsData() })
	}
	return t.Down > longhorn.ReplenishmentWait && slices.ContainsFunc(longhorn.Volumes, missesNode)
}
