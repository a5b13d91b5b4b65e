package agent

import (
	"context"

	"github.com/zedkube/zedkube/internal/plan"
)

// feed is an input that is watched only while the plan needs it. Its answer is
// forgotten afterwards, so that the next operation does not go by an old one.
type feed[T any] struct {
	answer *T                 // in the agent's snapshot
	stop   context.CancelFunc // nil while it is not watched
}

// watchFeeds starts and stops the feeds as the decision asks.
func (a *Agent) watchFeeds(ctx context.Context, decision plan.Decision) {
	a.alerts.set(ctx, a, a.ports.Alerts, decision.WatchAlerts && a.state.Config.CheckAlerts)
	a.inhibitors.set(ctx, a, a.ports.Inhibitors, decision.WatchInhibitors)
}

func (f *feed[T]) set(ctx context.Context, a *Agent, source Feed[T], needed bool) {
	watching := f.stop != nil
	switch {
	case needed && !watching:
		f.start(ctx, a, source)
	case !needed && watching:
		f.forget()
	}
}

func (f *feed[T]) start(ctx context.Context, a *Agent, source Feed[T]) {
	ctx, f.stop = context.WithCancel(ctx)
	report := func(answer T) {
		a.inbox.post(func() {
			if ctx.Err() == nil {
				*f.answer = answer
			}
		})
	}
	a.ports.Scheduler.Go(func() { source.Watch(ctx, report) })
}

func (f *feed[T]) forget() {
	if f.stop != nil {
		f.stop()
	}
	f.stop = nil
	var unknown T
	*f.answer = unknown
}
