// Package estimate says how long a node or a roll will take, going by the site's own history.
package estimate

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Site is what the estimates go by.
type Site struct {
	Config model.Config
	Nodes  []model.Node
	// History has each node's recent operations.
	History map[string][]model.Summary
}

// Times says how long a node usually holds its turn. The wait for it is not included.
type Times struct {
	// Drain lasts until the node is empty, and Down from then until it has booted.
	// Total has both, and the way back to work.
	Drain, Down, Total time.Duration
	// Samples counts the reboots that these are the medians of. With 0 nothing is known.
	Samples int
	// OfPeers is set if they are other nodes' reboots, because this one has none.
	OfPeers bool
}

// ComesBack reports whether a node gives its turn back by itself after the operation. Only such operations make a roll.
func ComesBack(operation ds.Operation) bool { return operation == ds.Reboot || operation == ds.Update }

// For is how long an operation takes. Nothing is known of the way back from a drain or a shutdown, so they end with the drain.
func (t Times) For(operation ds.Operation) time.Duration {
	if ComesBack(operation) {
		return t.Total
	}
	return t.Drain
}

// TimesOf goes by the node's own past, or else by the whole site's. Updates stand in
// for plain reboots, and the other way round, only where the site has no others.
func (s Site) TimesOf(node string, operation ds.Operation) Times {
	kinds := []ds.Operation{ds.Reboot, ds.Update}
	if operation == ds.Update {
		slices.Reverse(kinds)
	}
	for _, kind := range kinds {
		if own := samples(s.History[node], kind); len(own) > 0 {
			return medians(own)
		}
		var all []Times
		for _, history := range s.History {
			all = append(all, samples(history, kind)...)
		}
		if len(all) > 0 {
			usual := medians(all)
			usual.OfPeers = true
			return usual
		}
	}
	return Times{}
}

// HasUsualDrainAhead reports whether a drain is under way or to come, and is not cut short by a deadline.
func HasUsualDrainAhead(status ds.DrainStatus) bool {
	noDrainAhead := []ds.Phase{ds.Idle, ds.Staging, ds.Complete, ds.OnTrial, ds.RollingBack, ds.Recovering, ds.BackingOut, ds.Failed}
	hasDeadline := slices.ContainsFunc(status.Requests, func(r ds.Request) bool { return !r.Deadline.IsZero() })
	return !hasDeadline && !slices.Contains(noDrainAhead, status.Phase)
}

// DrainLeft is the work that an operation has left until the node is drained, if it goes as usual.
func (t Times) DrainLeft(status ds.DrainStatus, now time.Time) time.Duration {
	current := ds.Timing{Phase: status.Phase, Seconds: now.Sub(status.PhaseSince).Seconds()}
	spent := timesIn(slices.Concat(status.Timings, []ds.Timing{current}))
	return max(0, t.Drain-spent.Drain)
}

// OutlastsReplenishment reports whether Longhorn is likely to stop waiting for the node's replicas before it is
// back, and so to copy them whole. Only an attached volume misses a replica.
func (t Times) OutlastsReplenishment(node string, longhorn model.Longhorn) bool {
	missesNode := func(v model.Volume) bool {
		return v.Attached && slices.ContainsFunc(v.Replicas, func(r model.Replica) bool { return r.Node == node && r.HoldsData() })
	}
	return t.Down > longhorn.ReplenishmentWait && slices.ContainsFunc(longhorn.Volumes, missesNode)
}
