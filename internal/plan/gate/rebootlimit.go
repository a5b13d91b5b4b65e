package gate

import (
	"fmt"

	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// rebootLimit stops a reboot loop.
func rebootLimit(f Facts) rule.Verdict {
	v := rule.Open()
	limit := f.Config.RebootCount
	if limit == 0 || len(f.Reboots) < limit || !f.Demand.Restarts {
		return v
	}
	now := f.Clock.Now()
	oldest := f.Reboots[len(f.Reboots)-limit]
	// If the wall clock has gone back, all that is sure is that this boot came after it.
	age := max(now.Wall.Sub(oldest), now.Up-f.FirstSeenUptime)
	left := f.Config.RebootPeriod - age
	if left <= 0 {
		return v
	}
	f.Clock.WakeIn(min(left, wallClockCheck))
	message := fmt.Sprintf("it has rebooted %s within %s; the next is allowed in %s",
		phrase.Count(limit, "time", "times"), phrase.Duration(f.Config.RebootPeriod), phrase.Duration(left))
	v.Block(rule.Node(f.Self()), ds.ReasonRebootLimit, message, "find what keeps asking, or raise rebootLimit")
	return v
}
