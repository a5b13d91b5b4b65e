package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/site"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// RetryOptions are the flags of retry.
type RetryOptions struct {
	Target site.Target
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
	s, err := a.openSite(ctx, site.Target{Nodes: []string{status.Node}})
	if err == nil {
		orders, halts, err = readOrdersAndHalts(ctx, s)
	}
	if err != nil {
		a.warn(fmt.Errorf("the halts cannot be shown; the agent lifts those of what it tries again, and any others stay: %w", err))
	}
	self := model.Agent{Node: model.Node{Name: status.Node}, Liveness: model.AgentAlive, Report: &model.Report{Retries: status.Retries}}
	plan := site.PlanRetry(site.Agents{self}, orders, halts, func(node string) bool { return node == status.Node })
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

func readOrdersAndHalts(ctx context.Context, s *site.Site) ([]model.Order, []model.Halt, error) {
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
func (a *App) beginRetry(ctx context.Context, s *site.Site, plan site.RetryPlan, orders []model.Order, options RetryOptions) error {
	a.printRetryPlan(plan, orders)
	isPremature := func(halt model.Halt) bool { return site.IsTryingAgain(halt, s.Agents, orders) } // without s there is no halt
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

func (a *App) printRetryPlan(plan site.RetryPlan, orders []model.Order) {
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

func describeRetry(r site.NodeRetry) string {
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
func refusalsOf(plan site.RetryPlan) error {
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
func (a *App) awaitRetry(ctx context.Context, runDir string, estimator drainEstimator, tried []site.NodeRetry) error {
	hasFailed := func(s ds.DrainStatus) bool {
		return s.Failure != nil && slices.ContainsFunc(tried, func(r site.NodeRetry) bool { return r.HasFailedAgain(s.Retries) })
	}
	var last ds.Phase // before the end
	status, err := a.follow(ctx, runDir, estimator, func(s ds.DrainStatus) bool {
		isOver := s.Phase == ds.Complete || hasFailed(s) || s.Operation == "" && len(s.Requests) == 0
		if !isOver {
			last = s.Phase
		}
		return isOver
	})
	isUpdate := slices.ContainsFunc(tried, func(r site.NodeRetry) bool { return r.Operation == ds.Update }) && status.OS != nil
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
		return errors.New("the retry does not go on: " + model.Sentence(status.Blockers[0]))
	case isUpdate && status.OS.State == ds.UpdateStaged:
		a.printMessage(status.OS.Wanted + " is staged, and waits to be activated.")
	case isUpdate && status.OS.State == ds.UpdateConfirmed && slices.ContainsFunc(tried, func(r site.NodeRetry) bool { return r.Version == status.OS.Wanted }):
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

func (a *App) retryRemotely(ctx context.Context, options RetryOptions) error {
	s, err := a.openSite(ctx, options.Target)
	if err != nil {
		return err
	}
	orders, halts, err := readOrdersAndHalts(ctx, s)
	if err != nil {
		return err
	}
	isChosen := func(node string) bool { return options.Target.All || slices.Contains(s.Chosen.Names(), node) }
	plan := site.PlanRetry(s.Chosen, orders, halts, isChosen)
	if err := a.beginRetry(ctx, s, plan, orders, options); err != nil {
		return err
	}
	for _, node := range plan.Nodes() {
		if err := s.Annotate(ctx, node, model.RequestAnnotation, model.RetryRequest); err != nil {
			return err
		}
	}
	err = a.followRetried(ctx, s, plan.Tried, options.NoWait)
	switch {
	case err != nil:
	case options.NoWait && len(plan.Tried)+len(plan.Lifted) > 0:
		a.printCommand("The retry is accepted. To follow it, run:", a.suggest("zedkube status --all --watch"))
	case !options.NoWait:
		err = a.followRetriedOrders(ctx, s, plan, orders)
	}
	return joinInOneLine(err, refusalsOf(plan))
}

// followRetried returns once the agents have accepted the retries of orders, and the other requests have ended.
func (a *App) followRetried(ctx context.Context, s *site.Site, tried []site.NodeRetry, noWait bool) error {
	var followers []*site.Retried
	var entries []model.OrderEntry
	for _, r := range tried {
		before, _ := s.Agents.On(r.Node)
		followers = append(followers, &site.Retried{NodeRetry: r, Before: before, NoWait: noWait})
		entries = append(entries, model.OrderEntry{Node: r.Node, State: model.OrderPending})
	}
	// An order has a display of its own, in which Succeeded means that the node is done.
	isShown := noWait || slices.ContainsFunc(tried, func(r site.NodeRetry) bool { return r.OrderName() == "" })
	printer := a.newRollPrinter()
	for waited := time.Duration(0); len(nodesIn(entries, model.OrderPending, model.OrderRunning)) > 0; {
		host.Sleep(ctx, returnInterval)
		roll := render.Roll{Operation: "retry"}
		agents, orders, err := s.AgentsAndOrders(ctx)
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("stopped following, but the retry goes on; to see it, run: %s", a.suggest("zedkube status --all"))
		case err != nil:
			roll.Outage = err.Error()
		default:
			s.Agents = agents
			waited += returnInterval
			for i, follower := range followers {
				if !entries[i].State.Ended() {
					entries[i] = follower.Observe(agents, orders, waited)
				}
			}
		}
		roll.State = model.OrderStatus{Entries: entries}.Summed().State
		if isShown {
			if err := printer.print(roll, entries, s.Agents); err != nil {
				return err
			}
		}
	}
	if i := slices.IndexFunc(entries, func(e model.OrderEntry) bool { return e.State == model.OrderFailed }); i >= 0 {
		failed := nodesIn(entries, model.OrderFailed)
		return joinInOneLine(fmt.Errorf("the retry has failed on %s: %s", listOf(failed), entries[i].Message), withdrawRetries(ctx, s, failed))
	}
	return nil
}

// withdrawRetries removes those that no agent has taken, or one that returns next week would carry its retry out.
func withdrawRetries(ctx context.Context, s *site.Site, nodes []string) error {
	var errs []error
	for _, node := range nodes {
		if agent, _ := s.Agents.On(node); agent.Node.Annotations[model.RequestAnnotation] == model.RetryRequest {
			errs = append(errs, s.Annotate(ctx, node, model.RequestAnnotation, ""))
		}
	}
	return joinInOneLine(errs...)
}

// followRetriedOrders follows one order after the other. They go on meanwhile, whichever is shown.
func (a *App) followRetriedOrders(ctx context.Context, s *site.Site, plan site.RetryPlan, orders []model.Order) error {
	var errs []error
	for _, before := range orders {
		if plan.Moves(before) && ctx.Err() == nil {
			retried := site.RetriedOrder{Plan: plan, Before: before}
			errs = append(errs, a.followObserved(ctx, s, before, false, retried.View))
		}
	}
	return joinInOneLine(errs...)
}
