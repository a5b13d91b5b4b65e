package plan

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// forcedCompleteLasts is how long a forced Complete waits for a request. Its file
// is gone once it has been read, so nothing else would ever disarm it.
const forcedCompleteLasts = 10 * time.Minute

type (
	forcedCompleteArmed struct{ rule.Condition }
	forcedCompleteUsed  struct{ rule.Condition }
)

// forcedSpent reports whether a Complete from EVE's override file is over: it has
// served a request, has waited in vain, or has been cancelled. Any other forced
// status lasts as long as its file.
func (m *machine) forcedSpent() bool {
	if m.in.Forced == nil || m.in.Forced.Status != ds.StateComplete {
		return false
	}
	clock := m.clock(agentTimers)
	inUse := m.requests().Any(request.FromRequester)
	used := clock.Latch(forcedCompleteUsed{}, inUse)
	if inUse {
		return false
	}
	return used || m.ledger.Cancelled || clock.Lasted(forcedCompleteArmed{}, forcedCompleteLasts)
}

func (m *machine) forcedWarning() rule.Verdict {
	v := rule.Open()
	subject := rule.Named(ds.KindFile, "eve.overrideFile")
	switch forced := m.in.Forced; {
	case forced == nil:
	case forced.Status == ds.StateComplete:
		v.Warn(subject, ds.ReasonStatusForced, "it forces the status 9, on which an EVE requester goes ahead whether or not the node is drained",
			"zedkube cancel disarms it; it also ends with one request, or after "+phrase.Duration(forcedCompleteLasts)+" without one")
	default:
		v.Warn(subject, ds.ReasonStatusForced, fmt.Sprintf("it forces the status %d on EVE's requesters", forced.Status), "delete the file that this key names")
	}
	return v
}
