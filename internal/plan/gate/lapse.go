package gate

import (
	"time"

	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// waitAtMost waits for what the message says is missing. Once the wait has lapsed, the verdict is open, and warns of it.
func (f *Facts) waitAtMost(wait timer.Key, limit time.Duration, subject verdict.Subject, reason ds.Reason, message, remedy string) verdict.Verdict {
	v := verdict.Open()
	if f.LapsedOrComplete(wait, limit) {
		v.Warn(subject, reason, message+"; that is no longer waited for", remedy)
		return v
	}
	v.Wait(subject, reason, message, "wait; the rule lapses after "+phrase.Duration(limit))
	v.Allow(limit)
	return v
}
