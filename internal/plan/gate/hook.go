package gate

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// beforeDrainHook is closed between two tries of a failing beforeDrain hook, so
// that the node gives its turn back meanwhile.
func beforeDrainHook(f Facts) rule.Verdict {
	v := rule.Open()
	last := f.LastAttempt(model.Run{Command: model.RunBeforeDrain})
	if !f.Op.HookDue(model.RunBeforeDrain, f.Config) || !last.Failed() || last.Running {
		return v
	}
	if !f.Clock.Passed(last.Ended + rule.Backoff(last.Failures, time.Second, model.HookRetry)) {
		v.Block(rule.Named(ds.KindHook, string(model.RunBeforeDrain)), ds.ReasonHookFailed, last.Err,
			"it is tried again by itself; correct the hook, or what it checks")
	}
	return v
}
