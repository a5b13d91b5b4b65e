package gate

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// beforeDrainHook is closed between two tries of a failing beforeDrain hook, so
// that the node gives its turn back meanwhile.
func beforeDrainHook(f Facts) verdict.Verdict {
	v := verdict.Open()
	last := f.LastAttempt(model.Run{Command: model.RunBeforeDrain})
	if !f.Op.HookDue(model.RunBeforeDrain, f.Config) || !last.Failed() || last.Running {
		return v
	}
	if !f.Clock.Passed(last.Ended + timer.Backoff(last.Failures, time.Second, model.HookRetry)) {
		v.Block(verdict.Named(ds.KindHook, string(model.RunBeforeDrain)), ds.ReasonHookFailed, last.Err,
			"it is tried again by itself; correct the hook, or what it checks")
	}
	return v
}
