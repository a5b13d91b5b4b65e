package zedkube

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const saveRetry = 2 * time.Second

var errStopping = errors.New("the agent is stopping")

// freshRead is the answer to a Confirm step.
type freshRead struct {
	version string
	cluster model.Cluster
}

func now() model.Time { return model.Time{Wall: time.Now().Round(0), Up: host.Uptime()} }

// loop decides after each burst of changes, and when the plan has asked to be woken.
func (a *agent) loop(ctx context.Context) {
	wake := time.NewTimer(0)
	defer wake.Stop()
	var watchdog <-chan time.Time
	if every := a.out.systemd.WatchdogInterval(); every > 0 {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		watchdog = ticker.C
	}
	a.out.systemd.Ready()
	for {
		select {
		case <-ctx.Done():
		case <-watchdog:
			a.out.systemd.Alive()
			continue
		case <-wake.C:
		case <-a.changed:
		case change := <-a.inbox:
			change()
		}
		for range len(a.inbox) {
			(<-a.inbox)()
		}
		// What ends while the host shuts down must not be taken for a failure.
		if ctx.Err() != nil {
			return
		}
		if delay := a.pass(ctx); delay > 0 {
			wake.Reset(delay)
		} else {
			wake.Stop()
		}
	}
}

// post has the loop make a change, and then decide.
func (a *agent) post(ctx context.Context, change func()) {
	select {
	case a.inbox <- change:
	case <-ctx.Done():
	}
}

func (a *agent) notice() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

// pass decides on the watches, and then on a fresh read if one has come that is still wanted.
func (a *agent) pass(ctx context.Context) (wake time.Duration) {
	a.findNode(ctx)
	select { // this pass sees that change too
	case <-a.changed:
	default:
	}
	picture := model.Cluster{Unsynced: []model.Unsynced{{Resource: "the node's name", Err: a.naming.failure}}}
	if a.watcher != nil {
		picture = a.watcher.Cluster()
	}
	d := a.decide(ctx, picture)
	if fresh := a.fresh; fresh != nil {
		if a.fresh = nil; fresh.version == d.Confirm {
			d = a.decide(ctx, fresh.cluster)
		}
	}
	wake = sooner(d.Wake, a.out.pending())
	if a.state.Unsaved != "" {
		wake = sooner(wake, saveRetry)
	}
	return wake
}

func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// decide records, publishes and acts, in that order.
func (a *agent) decide(ctx context.Context, picture model.Cluster) plan.Decision {
	s, at := a.state, now()
	s.Cluster = picture
	d, unsaved := plan.Commit(s, at, func(record model.Record) error { return host.SaveRecord(a.cfg.StateDir, record) })
	a.state.Record, a.state.Memory, a.state.Unsaved, a.state.Commands = d.Record, d.Memory, unsaved, nil

	a.out.publish(d, picture.SelfSynced)
	for i, refusal := range d.Refusals {
		a.replies[i] <- refusal
	}
	a.replies = nil

	if d.Finished != nil {
		a.state.Attempts.Forget()
		if d.Finished.Outcome == model.Succeeded {
			a.state.Lost = ""
		}
	}
	if d.ForcedSpent {
		a.state.Forced = nil
	}
	for _, step := range d.Steps {
		a.start(ctx, step)
	}
	a.watchAlerts(ctx, d.WatchAlerts)
	if a.watcher != nil {
		if d.Resync {
			a.log.Info("the watches are behind; reading the cluster again")
			a.watcher.Resync(ctx)
		}
		a.watcher.Widen(ctx, d.Watch)
	}
	if d.Finished != nil {
		a.notice() // the next pass stops the wide watches
	} else if !d.Watch && s.Cluster.AllSynced {
		a.steps.Go(debug.FreeOSMemory)
	}
	return d
}

// Submit returns once the command is recorded and the status shows it.
func (a *agent) Submit(ctx context.Context, command model.Command) error {
	reply := make(chan string, 1)
	a.post(ctx, func() { a.state.Commands, a.replies = append(a.state.Commands, command), append(a.replies, reply) })
	select {
	case <-ctx.Done():
		return errStopping
	case refusal := <-reply:
		if refusal != "" {
			return errors.New(refusal)
		}
		return nil
	}
}

// Status returns the last status, and a channel that closes when there is a newer one.
func (a *agent) Status() (ds.DrainStatus, <-chan struct{}) { return a.out.board.get() }

// healthy checks that the loop still turns.
func (a *agent) healthy() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	turned := make(chan struct{})
	a.post(ctx, func() { close(turned) })
	select {
	case <-turned:
		return nil
	case <-ctx.Done():
		return errors.New("the loop does not turn")
	}
}
