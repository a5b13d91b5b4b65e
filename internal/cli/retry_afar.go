package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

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
	plan := remote.PlanRetry(s.Chosen, orders, halts, isChosen)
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
func (a *App) followRetried(ctx context.Context, s *remote.Site, tried []remote.NodeRetry, noWait bool) error {
	var followers []*remote.Retried
	var entries []model.OrderEntry
	for _, r := range tried {
		before, _ := s.Agents.On(r.Node)
		followers = append(followers, &remote.Retried{NodeRetry: r, Before: before, NoWait: noWait})
		entries = append(entries, model.OrderEntry{Node: r.Node, State: model.OrderPending})
	}
	// An order has a display of its own, in which Succeeded means that the node is done.
	isShown := noWait || slices.ContainsFunc(tried, func(r remote.NodeRetry) bool { return r.OrderName() == "" })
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
func withdrawRetries(ctx context.Context, s *remote.Site, nodes []string) error {
	var errs []error
	for _, node := range nodes {
		if agent, _ := s.Agents.On(node); agent.Node.Annotations[model.RequestAnnotation] == model.RetryRequest {
			errs = append(errs, s.Annotate(ctx, node, model.RequestAnnotation, ""))
		}
	}
	return joinInOneLine(errs...)
}

// followRetriedOrders follows one order after the other. They go on meanwhile, whichever is shown.
func (a *App) followRetriedOrders(ctx context.Context, s *remote.Site, plan remote.RetryPlan, orders []model.Order) error {
	var errs []error
	for _, before := range orders {
		if plan.Moves(before) && ctx.Err() == nil {
			retried := remote.RetriedOrder{Plan: plan, Before: before}
			errs = append(errs, a.followObserved(ctx, s, before, false, retried.View))
		}
	}
	return joinInOneLine(errs...)
}
