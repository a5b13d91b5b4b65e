package agent

import (
	"context"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
)

// saveRetry is how often a record that could not be written is tried again.
const saveRetry = 2 * time.Second

// Run decides after each burst of changes, and when the plan has asked to be
// woken, until ctx ends. Steps may still be running in the Scheduler then.
func (a *Agent) Run(ctx context.Context) {
	defer a.stopWatching()
	for {
		a.inbox.apply()
		// A step that ends because the agent is stopping must not be taken for a failure.
		if ctx.Err() != nil {
			a.sayStopped(ctx)
			return
		}
		wake := a.pass(ctx)
		a.ports.Scheduler.Wait(ctx, a.inbox.ready, wake)
	}
}

// pass decides on the watches, and then on a fresh read if one has come that is
// still wanted. It returns how soon the next pass is due, or 0 if only on a change.
func (a *Agent) pass(ctx context.Context) (wake time.Duration) {
	a.renewWatches(ctx)
	a.findNode(ctx)
	decision, wake := a.decide(ctx, a.watched())

	fresh := a.fresh
	a.fresh = nil
	if fresh != nil && fresh.version == decision.Confirm {
		_, wake = a.decide(ctx, fresh.cluster)
	}
	return wake
}

func (a *Agent) watched() model.Cluster {
	if a.watcher == nil {
		return model.Cluster{Unsynced: []model.Unsynced{{Resource: "the node's name", Err: a.naming.failure}}}
	}
	return a.watcher.Cluster()
}

// decide records, publishes and acts, in that order.
func (a *Agent) decide(ctx context.Context, cluster model.Cluster) (decision plan.Decision, wake time.Duration) {
	snapshot := a.state
	snapshot.Cluster = cluster
	if a.watcher != nil {
		snapshot.Members = a.watcher.Members()
	}
	now := a.ports.Scheduler.Now()
	decision, saveErr := plan.Commit(snapshot, now, a.ports.Store.Save)
	if a.trace != nil {
		snapshot.SaveErr = saveErr // as the decision has seen it
		a.trace(snapshot, now, decision)
	}
	a.lastWord.follow(decision)
	a.remember(decision, saveErr)

	publishAgain := a.ports.Publisher.Publish(decision, cluster.SelfSynced)
	a.answerCommands(decision.Refusals)

	a.dropDownloadUnless(decision.Download)
	for _, step := range decision.Steps {
		a.start(ctx, step)
	}
	a.watchFeeds(ctx, decision)
	a.watchCluster(ctx, decision)
	if decision.Finished != nil {
		a.inbox.wake() // the next pass stops the wide watches
	}

	wake = sooner(decision.Wake, publishAgain)
	if saveErr != "" {
		wake = sooner(wake, saveRetry)
	}
	return decision, wake
}

// remember carries a decision over into the next snapshot.
func (a *Agent) remember(decision plan.Decision, saveErr string) {
	a.state.Record = decision.Record
	a.state.Memory = decision.Memory
	a.state.SaveErr = saveErr
	if decision.ForcedSpent {
		a.state.Forced = nil
	}
	if decision.Finished == nil {
		return
	}
	a.state.Attempts.Forget()
	if decision.Finished.Outcome == model.Succeeded {
		a.state.LoadErr = ""
	}
}

func (a *Agent) answerCommands(refusals []error) {
	for i, answer := range a.replies {
		answer.refusal = refusals[i]
		close(answer.sent)
	}
	a.replies = nil
	a.state.Commands = nil
}

// sooner returns the shorter of two delays, where 0 stands for never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// lastWordTimeout bounds what the report on the Node may add to a reboot, or to the agent's stop.
const lastWordTimeout = 500 * time.Millisecond

// lastWord lets the agent explain the silence that is about to follow, which would otherwise look like its death.
type lastWord struct {
	report *model.Report // of the last decision
	// arrived is closed once the Node has the current phase, and is nil from then on.
	arrived chan struct{}
}

func (w *lastWord) follow(decision plan.Decision) {
	w.report = decision.Report
	switch {
	case decision.ReportIsDue && w.arrived == nil:
		w.arrived = make(chan struct{})
	case !decision.ReportIsDue && w.arrived != nil:
		close(w.arrived)
		w.arrived = nil
	}
}

// awaitReport holds a reboot or a shutdown back until the Node tells of it.
func (r stepRun) awaitReport(ctx context.Context, run model.Run) {
	if r.reportArrived != nil && run.Command.TakesHostDown() {
		r.ports.Scheduler.Wait(ctx, r.reportArrived, lastWordTimeout)
	}
}

// sayStopped names no version of the Node, since there is no time to try again.
func (a *Agent) sayStopped(ctx context.Context) {
	if a.lastWord.report == nil {
		return
	}
	report := *a.lastWord.report
	report.Stopped = true
	report.Heartbeat = a.watched().ServerTime.UTC().Truncate(time.Millisecond)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWordTimeout)
	defer cancel()
	a.watcher.Do(ctx, model.Step{Action: model.PatchNode{OnlyNews: true, Report: &report}}) // the missing heartbeats will say it too
}
