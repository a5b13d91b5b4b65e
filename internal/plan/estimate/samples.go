package estimate

import (
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// samples returns the times of the usual operations of that kind.
func samples(history []model.Summary, kind ds.Operation) (all []Times) {
	for _, summary := range history {
		if kindOf(summary) == kind && isUsual(summary) {
			all = append(all, timesIn(summary.Timings))
		}
	}
	return all
}

// kindOf counts a drain as a reboot if it has ended with a boot, as when one of EVE's agents has asked for it.
func kindOf(summary model.Summary) ds.Operation {
	if summary.Operation == ds.Drain && hasPhase(summary, ds.Recovering) {
		return ds.Reboot
	}
	return summary.Operation
}

// isUsual leaves out an operation that has skipped its drain, as its message tells, one that
// has backed out and tried again, and one in which a person has kept the node out.
func isUsual(summary model.Summary) bool {
	wentStraight := summary.Outcome == model.Succeeded && summary.Message == "" && !hasPhase(summary, ds.BackingOut)
	return wentStraight && !slices.ContainsFunc(summary.Requests, keepsNodeOut)
}

// keepsNodeOut is true of an operator's drain, which lasts for as long as that person likes.
func keepsNodeOut(r ds.Request) bool {
	byOperator := r.Source == model.CommandSource || r.Source == model.AnnotationSource || strings.HasPrefix(r.Source, model.OrderSourcePrefix)
	return r.Operation == ds.Drain && (byOperator || r.Purpose != "")
}

func hasPhase(summary model.Summary, phase ds.Phase) bool {
	return slices.ContainsFunc(summary.Timings, func(t ds.Timing) bool { return t.Phase == phase })
}

func timesIn(timings []ds.Timing) (times Times) {
	for _, timing := range timings {
		took := time.Duration(timing.Seconds * float64(time.Second))
		switch timing.Phase {
		case ds.Staging, ds.Checking, ds.Blocked, ds.WaitingForTurn:
			continue
		case ds.Complete:
			times.Down += took
		case ds.OnTrial, ds.Recovering, ds.BackingOut: // the way back counts only in the total
		default:
			times.Drain += took
		}
		times.Total += took
	}
	return times
}

func medians(all []Times) Times {
	median := func(part func(Times) time.Duration) time.Duration {
		var values []time.Duration
		for _, times := range all {
			values = append(values, part(times))
		}
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return Times{
		Drain:   median(func(t Times) time.Duration { return t.Drain }),
		Down:    median(func(t Times) time.Duration { return t.Down }),
		Total:   median(func(t Times) time.Duration { return t.Total }),
		Samples: len(all),
	}
}
