package gate

import (
	"fmt"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// steppedAside is closed between two tries of a drain that has stalled.
func steppedAside(f Facts) rule.Verdict {
	v := rule.Open()
	stall := f.Op.Stall
	if f.Clock.Passed(stall.RetryUptime) {
		return v
	}
	cause := stall.Blocker
	remedy := cause.Remedy
	if cause.Needs == ds.NeedsWork {
		remedy = "see the events of this " + string(cause.Kind)
	}
	message := fmt.Sprintf("the drain has made no progress and has stepped aside %s; the next try is at %s, or on zedkube retry: %s: %s",
		phrase.Count(stall.Count, "time", "times"), phrase.Time(stall.RetryAt), cause.Reason, cause.Message)
	v.Block(rule.About(cause.Kind, model.Ref{Namespace: cause.Namespace, Name: cause.Name}), ds.ReasonStalled, message, remedy)
	return v
}
