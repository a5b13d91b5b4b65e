package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// RetryOptions are the flags of retry.
type RetryOptions struct {
	Target Target
	NoWait bool
	Yes    bool
}

// Retry tries again what has failed or stalled, and lifts the halts that those failures have set.
func (a *App) Retry(ctx context.Context, options RetryOptions) error {
	if err := a.checkTarget(options.Target); err != nil {
		return err
	}
	if !options.Target.IsThisHost() {
		return a.retryRemotely(ctx, options)
	}
	folders, err := a.agentFolders()
	if err != nil {
		return err
	}
	status, err := control.Status(ctx, folders.RunDir)
	if err != nil {
		return err
	}
	// The agent needs no API to try again, so a command that cannot reach it only lacks the halts.
	var orders []model.Order
	var halts []model.Halt
	s, err := a.openSite(ctx, Target{Nodes: []string{status.Node}})
	if err == nil {
		orders, halts, err = readOrdersAndHalts(ctx, s)
	}
	if err != nil {
		a.warn(fmt.Errorf("the halts cannot be shown; the agent lifts those of what it tries again, and any others stay: %w", err))
	}
	self := agentreport.Agent{Node: model.Node{Name: status.Node}, Liveness: agentreport.Alive, Report: &agentreport.Report{Retries: status.Retries}}
	plan := remote.PlanRetry(remote.Agents{self}, orders, halts, func(node string) bool { return node == status.Node })
	if err := a.beginRetry(ctx, s, plan, orders, options); err != nil {
		return err
	}
	if len(plan.Tried) == 0 {
		return refusalsOf(plan)
	}
	if err := send(ctx, folders.RunDir, model.Command{Retry: true}); err != nil {
		return err
	}
	if options.NoWait {
		err = a.printAccepted(ctx, folders.RunDir, "The retry is accepted. zedkube status shows it; zedkube cancel backs out.")
	} else {
		err = a.awaitRetry(ctx, folders.RunDir, newDrainEstimator(folders.StateDir), plan.Tried)
	}
	return joinInOneLine(err, refusalsOf(plan))
}

func readOrdersAndHalts(ctx context.Context, s *remote.Site) ([]model.Order, []model.Halt, error) {
	lease, err := s.Lease(ctx)
	if err != nil {
		return nil, nil, err
	}
	orders, err := s.Orders(ctx)
	if err != nil {
		return nil, nil, err
	}
	return orders, lease.Halts, nil
}

// beginRetry says what the retry will do, asks, and lifts the halts that no agent will.
func (a *App) beginRetry(ctx context.Context, s *remote.Site, plan remote.RetryPlan, orders []model.Order, options RetryOptions) error {
	a.printRetryPlan(plan, orders)
	isPremature := func(halt model.Halt) bool { return remote.IsTryingAgain(halt, s.Agents, orders) } // without s there is no halt
	if i := slices.IndexFunc(plan.Lifted, isPremature); i >= 0 {
		a.warn(fmt.Errorf("%s is already trying again, and the others would follow it by themselves; this lets them go before it", plan.Lifted[i].Node))
	}
	if len(plan.Tried) == 0 && len(plan.Lifted) == 0 {
		if len(plan.Refused) == 0 {
			a.printMessage("Nothing has failed or stalled there, so nothing has changed.")
		}
		return nil
	}
	if !options.Yes {
		if err := a.confirm(ctx, question{subject: "the retry", prompt: "Go ahead?"}); err != nil {
			return err
		}
	}
	if len(plan.Lifted) == 0 {
		return nil
	}
	return s.RemoveHalts(ctx, plan.Lifted)
}

func (a *App) printRetryPlan(plan remote.RetryPlan, orders []model.Order) {
	for _, r := range plan.Tried {
		text := fmt.Sprintf("Will try again: %s.", describeRetry(r))
		if r.Stalled {
			text = fmt.Sprintf("Will end the wait after a stall: %s.", describeRetry(r))
		}
		if len(r.Overrides) > 0 {
			text += " It keeps --" + strings.Join(r.Overrides, " and --") + "."
		}
		if r.Operation == ds.Shutdown {
			text += " zedkube cannot power a node on again."
		}
		a.printMessage(text)
	}
	a.printHalts("Will release, once that node has gone first:", plan.Following, orders)
	a.printHalts("Will release now:", plan.Lifted, orders)
	for _, o := range orders {
		if nodes := plan.Released(o); len(nodes) > 0 {
			a.printMessage(fmt.Sprintf("The %s of %s can then go on (NodeOperation %s).", o.Request.Name(), listOf(nodes), o.Name))
		}
	}
	a.printHalts("Stays halted, until a retry of that node:", plan.Staying, orders)
}

func describeRetry(r remote.NodeRetry) string {
	what := "the " + r.Name() + " of " + r.Node
	if r.Version != "" {
		what += " to " + r.Version
	}
	if r.OrderName() != "" {
		return what + " (NodeOperation " + r.OrderName() + ")"
	}
	return what + " (asked by " + r.Source + ")"
}

func (a *App) printHalts(label string, halts []model.Halt, orders []model.Order) {
	for _, halt := range halts {
		what := "a NodeOperation"
		i := slices.IndexFunc(orders, func(o model.Order) bool { return o.UID == halt.OrderUID })
		switch {
		case halt.Unreadable():
			what = "whatever it is"
		case halt.Version != "":
			what = "version " + halt.Version
		case i >= 0:
			what = "the NodeOperation " + orders[i].Name
		}
		a.printMessage(fmt.Sprintf("%s %s, which has failed on %s: %s", label, what, halt.Node, halt.Message))
	}
}

// refusalsOf is nil if all that has failed is tried again.
func refusalsOf(plan remote.RetryPlan) error {
	var errs []error
	for _, r := range plan.Refused {
		what := "what has failed on " + r.Node
		if r.Source != "" {
			what = describeRetry(r)
		}
		errs = append(errs, fmt.Errorf("%s is not tried again: %s", what, r.Refusal))
	}
	return joinInOneLine(errs...)
}

// awaitRetry follows this host's agent until the drain is over, as the command that has first asked did.
func (a *App) awaitRetry(ctx context.Context, runDir string, estimator drainEstimator, tried []remote.NodeRetry) error {
	hasFailed := func(s ds.DrainStatus) bool {
		return s.Failure != nil && slices.ContainsFunc(tried, func(r remote.NodeRetry) bool { return r.HasFailedAgain(s.Retries) })
	}
	var last ds.Phase // before the end
	status, err := a.follow(ctx, runDir, estimator, func(s ds.DrainStatus) bool {
		isOver := s.Phase == ds.Complete || hasFailed(s) || s.Operation == "" && len(s.Requests) == 0
		if !isOver {
			last = s.Phase
		}
		return isOver
	})
	isUpdate := slices.ContainsFunc(tried, func(r remote.NodeRetry) bool { return r.Operation == ds.Update }) && status.OS != nil
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("stopped following, but the retry goes on: zedkube status shows it, and zedkube cancel backs out")
	case err != nil:
		return err
	case status.Phase == ds.Complete && status.Operation == ds.Drain:
		a.printMessage(status.Node + " is drained.")
	case status.Phase == ds.Complete:
		if err := control.ImmediateActionError(ctx, runDir); err != nil {
			return err
		}
		a.printMessage(fmt.Sprintf("%s is drained, and the %s goes ahead.", status.Node, status.Operation))
	case status.Failure != nil:
		return errors.New("the retry has failed: " + status.Failure.Message)
	case len(status.Blockers) > 0:
		return errors.New("the retry does not go on: " + agentreport.Sentence(status.Blockers[0]))
	case isUpdate && status.OS.State == ds.UpdateStaged:
		a.printMessage(status.OS.Wanted + " is staged, and waits to be activated.")
	case isUpdate && status.OS.State == ds.UpdateConfirmed && slices.ContainsFunc(tried, func(r remote.NodeRetry) bool { return r.Version == status.OS.Wanted }):
		a.printMessage(fmt.Sprintf("%s runs version %s.", status.Node, status.OS.Wanted))
	case last == ds.Recovering:
		a.printMessage(status.Node + " is back at work.")
	case tried[0].OrderName() != "":
		return errors.New("the retry has ended without a drain; kubectl get nodeoperation " + tried[0].OrderName() + " says how")
	default:
		return errors.New("the retry has been cancelled")
	}
	return nil
}
