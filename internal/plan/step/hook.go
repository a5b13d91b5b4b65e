package step

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// RunHook is open once the hook has succeeded in this operation, or if none is
// configured. Until then it runs the hook, and it notes the success in journal.
func (q *Queue) RunHook(hook model.HostCommand, config model.Config, journal *model.Operation) verdict.Verdict {
	v := verdict.Open()
	if !journal.HookDue(hook, config) {
		return v
	}
	subject := verdict.Named(ds.KindHook, string(hook))
	attempt := q.RunToSuccess(model.Run{Command: hook, Operation: journal.Kind}, journal.ID, model.HookRetry)
	switch {
	case attempt.Succeeded():
		journal.Hooks = append(journal.Hooks, hook)
	case attempt.Failed():
		v.Wait(subject, ds.ReasonHookFailed, attempt.Err, "it is tried again by itself; correct the hook, or what it checks")
	default:
		v.InProgress(subject, ds.ReasonHookRunning, "the hook runs")
		v.Running(subject, "")
	}
	return v
}
