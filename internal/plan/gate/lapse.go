package gate

import (
	"time"

	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// waitAtMost waits for what the message says is missing. Once the wait has lapsed, the verdict is open, and warns of it.
func (f *Facts) waitAtMost(wait rule.Condition, limit time.Duration, subject rule.Subject, reason ds.Reason, message, remedy string) rule.Verdict {
	v := rule.Open()
	if f.LapsedOrComplete(wait, limit) {
		v.Warn(subject, reason, message+"; that is no longer waited for", remedy)
		return v
	}
	v.Wait(subject, reason, message, "wait; the rule lapses after "+phrase.Duration(limit))
	v.Allow(limit)
	return v
}
