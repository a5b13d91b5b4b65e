package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/site"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// reconnectTimeout outlasts a restart of the agent by systemd or the kubelet.
	reconnectTimeout  = 20 * time.Second
	reconnectInterval = 100 * time.Millisecond
)

// watchAgent prints the status of this host's agent as it changes, until isDone. While
// the agent is gone, isDone gets what that has published last, with an Outage.
func (a *App) watchAgent(ctx context.Context, folders config.Folders, patience time.Duration, isDone func(site.Observation) bool) error {
	estimator := newDrainEstimator(folders.StateDir)
	var status ds.DrainStatus
	show := func() error {
		return printChange(a, status, func(s render.Screen) string { return a.progress.Status(s, status, estimator.left(status, s.Now)) })
	}
	var lostAt time.Time // zero while connected
	for {
		var showErr error
		var done bool
		err := control.Follow(ctx, folders.RunDir, func(latest ds.DrainStatus) bool {
			status = latest
			lostAt = time.Time{}
			showErr = show()
			done = isDone(site.ObserveStatus(status, "", time.Now()))
			return showErr == nil && !done
		})
		if done {
			return nil
		}
		if ctx.Err() != nil || !errors.Is(err, control.ErrGone) && !errors.Is(err, control.ErrNoAgent) {
			return cmp.Or(ctx.Err(), err, showErr)
		}
		// A reboot can end the agent after it has written its status file, and before it has sent that.
		if published, found := readPublished(folders.RunDir); found {
			status = published.DrainStatus
		}
		switch {
		case status.Phase != "" && isDone(site.ObserveStatus(status, err.Error(), time.Now())):
			return show()
		case lostAt.IsZero():
			lostAt = time.Now()
			a.printMessage("The agent has gone; waiting for it to start again.")
		case time.Since(lostAt) > patience:
			return fmt.Errorf("%w, and is not back after %s; it carries on from its record when it starts", control.ErrGone, patience)
		}
		host.Sleep(ctx, reconnectInterval)
	}
}

// askAgent hands the follower's request to this host's agent, and follows it to its end.
func (a *App) askAgent(ctx context.Context, folders config.Folders, f *site.Follower) error {
	request := f.Request
	switch err := control.Send(ctx, folders.RunDir, request); {
	case errors.Is(err, control.ErrGone) || errors.Is(err, context.Canceled):
		return fmt.Errorf("no answer (%w); zedkube status shows whether the command was recorded", err)
	case err != nil:
		return err
	}
	// The node may be going down already, which takes nothing from a command that has been accepted.
	status, _ := control.Status(ctx, folders.RunDir)
	a.warnIfOutranked(request, status)
	if f.NoWait {
		return a.printAccepted(f, status)
	}
	f.OnNode = true
	var roll site.Roll
	err := a.watchAgent(ctx, folders, reconnectTimeout, func(o site.Observation) bool {
		roll = observeHere(f, o)
		return roll.Result != site.Undecided
	})
	switch {
	case errors.Is(err, context.Canceled) && len(roll.Nodes) > 0 && roll.HasArrived(): // the action has signalled this process too
		roll.Result = site.Succeeded
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("stopped following, but the %s goes on: %s", f.Name(), whatNext(f))
	case err != nil:
		return err
	}
	switch roll.Result {
	case site.Succeeded:
		return a.concludeHere(ctx, request, roll.Nodes[0])
	case site.Blocked:
		a.printLosses(roll.Nodes[0].Name, roll.Nodes[0].Report.Blockers)
		return fmt.Errorf("the retirement of %s is blocked; it goes on by itself once the above is dealt with, and zedkube cancel withdraws it", roll.Nodes[0].Name)
	}
	return failureOf(roll)
}

func whatNext(f *site.Follower) string {
	if f.Tasks[0].Request == "" {
		return "zedkube status shows it"
	}
	return "zedkube status shows it, and zedkube cancel backs out"
}

// observeHere has the tasks be for whichever node this host's agent serves. It may learn its name late.
func observeHere(f *site.Follower, o site.Observation) site.Roll {
	for i := range f.Tasks {
		f.Tasks[i].Node = o.Agents[0].Node.Name
	}
	return f.Observe(o)
}

// printAccepted ends a command on this host that does not wait. The status is the zero value if it could not be read.
func (a *App) printAccepted(f *site.Follower, status ds.DrainStatus) error {
	a.printMessage(fmt.Sprintf("The %s is accepted: %s.", f.Name(), whatNext(f)))
	if !a.JSON || status.Phase == "" {
		return nil
	}
	return printLine(a, status)
}

// warnIfOutranked says so if the node will do something else first, or instead, because requests share one operation.
func (a *App) warnIfOutranked(request model.Request, status ds.DrainStatus) {
	operation := request.Kind.Traits().Operation
	i := slices.IndexFunc(status.Requests, func(r ds.Request) bool { return r.Operation == status.Operation })
	switch {
	case operation == "":
	case status.Phase == ds.OnTrial || status.Phase == ds.RollingBack:
		a.printMessage(fmt.Sprintf("The %s waits until the trial of an update, and any rollback, is over.", request.Kind.Name()))
	// An update is staged first, and a rollout rides on any operation.
	case i >= 0 && status.Operation != operation && operation != ds.Update && operation != ds.Rollout:
		a.printMessage(fmt.Sprintf("Warning: the %s that %s has asked for outranks this %s, so that is what %s will do. To prevent it, run zedkube cancel, and then ask again.",
			status.Operation, status.Requests[i].Source, request.Kind.Name(), status.Node))
	}
}

// skippedDrain returns the warning of a node that goes without a drain.
func skippedDrain(row site.Row) (warning ds.Blocker, skipped bool) {
	i := slices.IndexFunc(row.Report.Warnings, func(w ds.Blocker) bool { return w.Reason == ds.ReasonDrainSkipped })
	if i < 0 {
		return ds.Blocker{}, false
	}
	return row.Report.Warnings[i], true
}

func (a *App) concludeHere(ctx context.Context, request model.Request, row site.Row) error {
	_, skipped := skippedDrain(row)
	switch operation := row.Report.Operation; {
	case request.Kind == model.KindRetirement && !skipped:
		return a.printLocalRetirement(ctx, row)
	case row.State != model.OrderDrained:
		a.printMessage(row.Name + ": " + row.Message + ".")
	case skipped && request.Kind.Traits().Operation == ds.Drain:
		// Another request's permission has skipped it. A script must not go on as if the node were empty.
		return fmt.Errorf("the drain of %s has been skipped, and its VMs and pods may still run", row.Name)
	case skipped:
		a.printMessage(fmt.Sprintf("The drain of %s is skipped, and the %s goes ahead.", row.Name, operation))
	case request.Kind == model.KindMaintenance || operation == ds.Drain && row.Report.Purpose() == string(model.KindMaintenance):
		a.printMessage(row.Name + " is drained. It stays so through any number of boots, until zedkube maintenance end.")
	case operation == ds.Drain:
		a.printMessage(row.Name + " is drained. It stays so until it boots, or until zedkube cancel.")
	default:
		a.printMessage(fmt.Sprintf("%s is drained, and the %s goes ahead.", row.Name, operation))
	}
	return nil
}

// followSite prints the roll as it changes, and returns it as it has ended.
func (a *App) followSite(ctx context.Context, s *site.Site, f *site.Follower) (roll site.Roll, err error) {
	for roll = range s.Follow(ctx, f) {
		if err := a.printRoll(roll, rollLeft(f, roll, s.Agents)); err != nil {
			return roll, err
		}
	}
	switch {
	case roll.Result != site.Undecided:
		return roll, nil
	case f.Order != "":
		return roll, fmt.Errorf("stopped following, but the %s goes on; to cancel it, run: %s", f.Name(), a.suggestDeleting(f.Order))
	}
	return roll, fmt.Errorf("stopped following, but the %s goes on; to see it, run: %s", f.Name(), a.suggest("zedkube status --all"))
}

func (a *App) printRoll(roll site.Roll, left *render.TimeLeft) error {
	return printChange(a, roll, func(s render.Screen) string { return a.progress.Roll(s, roll, left) })
}

// failureOf names the nodes in the worst state that any has, with the first one's cause. It is nil if all is well.
func failureOf(roll site.Roll) error {
	for _, worst := range []struct {
		state model.OrderState
		verb  string
	}{
		{model.OrderFailed, "has failed"},
		{model.OrderHalted, "is halted"},
		{model.OrderCancelled, "has been cancelled"},
		{model.OrderDropped, "has been dropped"},
	} {
		if rows := roll.In(worst.state); len(rows) > 0 {
			return errors.New(phrase.WithCause(fmt.Sprintf("the %s %s on %s", roll.Operation, worst.verb, listOf(namesOf(rows))), rows[0].Message))
		}
	}
	return nil
}

func namesOf(rows []site.Row) (names []string) {
	for _, row := range rows {
		names = append(names, row.Name)
	}
	return slices.Compact(names)
}

func listOf(names []string) string { return strings.Join(names, ", ") }

// joinInOneLine is errors.Join for a command's last words, which take one line.
func joinInOneLine(errs ...error) error {
	joined := errors.Join(errs...)
	if joined == nil {
		return nil
	}
	return errors.New(strings.ReplaceAll(joined.Error(), "\n", "; "))
}
