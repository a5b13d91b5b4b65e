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

// CancelOptions are the flags of cancel and of maintenance end.
type CancelOptions struct {
	Target site.Target
	NoWait bool
}

// Cancel withdraws every request, and follows the back-out.
func (a *App) Cancel(ctx context.Context, options CancelOptions) error {
	if err := a.checkTarget(options.Target); err != nil {
		return err
	}
	if !options.Target.IsThisHost() {
		return a.cancelRemotely(ctx, options)
	}
	folders, err := a.agentFolders()
	if err != nil {
		return err
	}
	before, _ := control.Status(ctx, folders.RunDir) // send reports a missing agent
	if err := send(ctx, folders.RunDir, model.Command{Cancel: true}); err != nil {
		return err
	}
	for _, r := range before.Requests {
		if family, _, _ := strings.Cut(r.Source, "/"); family != control.Source && r.Purpose == "" {
			a.printMessage(fmt.Sprintf("This also withdraws the %s that %s has asked for, until it asks again.", r.Operation, r.Source))
		}
	}
	if options.NoWait {
		return a.printAccepted(ctx, folders.RunDir, "Cancelled. zedkube status shows the back-out.")
	}
	status, err := a.follow(ctx, folders.RunDir, drainEstimator{}, isBackedOut)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("stopped following, but the back-out goes on: zedkube status shows it")
	case err != nil:
		return err
	case model.WithPurpose(status.Requests).Purpose != "":
		a.printMessage(fmt.Sprintf("%s stays out for its %s, until zedkube maintenance end.", status.Node, model.WithPurpose(status.Requests).Purpose))
	case status.Phase == ds.OnTrial:
		a.printMessage("A cancel does not end the trial of an update, so the node may still roll back and reboot. zedkube status shows how it ends.")
	case status.Phase == ds.RollingBack:
		a.printMessage("The update is being rolled back, and the node reboots for that.")
	case len(status.Requests) > 0:
		a.printMessage("Cancelled, but " + status.Requests[0].Source + " has asked since.")
	case before.Phase == ds.Idle && len(before.Requests) == 0 && before.Failure == nil:
		a.printMessage("No request is left: there was none, so nothing has changed.")
	default:
		a.printMessage("No request is left, and zedkube no longer keeps the node from work.")
	}
	return nil
}

// GiveBack ends a maintenance, and follows the node back to work.
func (a *App) GiveBack(ctx context.Context, options CancelOptions) error {
	if err := a.checkTarget(options.Target); err != nil {
		return err
	}
	if !options.Target.IsThisHost() {
		return a.giveBackRemotely(ctx, options)
	}
	folders, err := a.agentFolders()
	if err != nil {
		return err
	}
	before, statusErr := control.Status(ctx, folders.RunDir) // send reports a missing agent
	if err := send(ctx, folders.RunDir, model.Command{GiveBack: true}); err != nil {
		return err
	}
	if statusErr == nil && model.WithPurpose(before.Requests).Purpose == "" && isBackedOut(before) {
		return a.printAccepted(ctx, folders.RunDir, before.Node+" is not in maintenance, so nothing has changed.")
	}
	if options.NoWait {
		return a.printAccepted(ctx, folders.RunDir, "The maintenance has ended. zedkube status shows the node going back to work.")
	}
	status, err := a.follow(ctx, folders.RunDir, drainEstimator{}, isBackedOut)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("stopped following, but the node goes back to work: zedkube status shows it")
	case err != nil:
		return err
	case len(status.Requests) > 0:
		a.printMessage(fmt.Sprintf("The maintenance has ended, but %s has asked for a %s.", status.Requests[0].Source, status.Requests[0].Operation))
	default:
		a.printMessage("The maintenance has ended, and zedkube no longer keeps " + status.Node + " from work.")
	}
	return nil
}

func isBackedOut(s ds.DrainStatus) bool {
	// A pubsub requester is told Failed while the cordon and the turn are still being removed.
	if s.Phase == ds.Failed {
		return !s.Cordoned && !s.HasTurn
	}
	return s.Phase != ds.BackingOut && s.Phase != ds.Recovering
}

const returnInterval = time.Second

func (a *App) cancelRemotely(ctx context.Context, options CancelOptions) error {
	s, err := a.openSite(ctx, options.Target)
	if err != nil {
		return err
	}
	// The entries come first, or the next node would take the turn that a cancelled one frees.
	// The annotation still stops what is under way if they cannot be written.
	entriesErr := a.cancelEntries(ctx, s, func(model.Order) bool { return true })
	s.Chosen = slices.DeleteFunc(s.Chosen, func(agent model.Agent) bool {
		isAway := agent.Liveness != model.AgentAlive && purposeOf(agent) != "" && agent.Node.CordonedByAgent()
		if isAway {
			a.printMessage(fmt.Sprintf("%s stays out for its %s.", agent.Node.Name, purposeOf(agent)))
		}
		return isAway
	})
	return joinInOneLine(a.returnToWork(ctx, s, "cancellation", model.CancelRequest, options.NoWait), entriesErr)
}

func (a *App) giveBackRemotely(ctx context.Context, options CancelOptions) error {
	s, err := a.openSite(ctx, options.Target)
	if err != nil {
		return err
	}
	// An agent that has not yet seen such an order would otherwise start it afterwards.
	if err := a.cancelEntries(ctx, s, func(o model.Order) bool { return o.Request.Purpose == model.Maintenance }); err != nil {
		return err
	}
	s.Chosen = slices.DeleteFunc(s.Chosen, func(agent model.Agent) bool {
		// A live agent's report may trail it, so that agent is asked in any case.
		isAtWork := agent.Liveness != model.AgentAlive && purposeOf(agent) == "" && !agent.Node.CordonedByAgent()
		if isAtWork {
			a.printMessage(agent.Node.Name + " is not in maintenance, so nothing has changed.")
		}
		return isAtWork
	})
	return a.returnToWork(ctx, s, "end of maintenance", model.GiveBackRequest, options.NoWait)
}

func purposeOf(agent model.Agent) string {
	if agent.Report == nil {
		return ""
	}
	return agent.Report.Purpose()
}

// cancelEntries cancels the chosen nodes' entries that have not begun. Only its agent can tell whether one that has can still be stopped.
func (a *App) cancelEntries(ctx context.Context, s *site.Site, applies func(model.Order) bool) error {
	orders, err := s.Orders(ctx)
	if err != nil {
		return err
	}
	cause := func(entry model.OrderEntry) string {
		if entry.State.Begun() || entry.State.Ended() || !slices.Contains(s.Chosen.Names(), entry.Node) {
			return ""
		}
		return "cancelled " + withAuthor("")
	}
	nodes := s.Agents.Nodes()
	for _, o := range orders {
		if !applies(o) || !slices.ContainsFunc(site.Entries(o, nodes), func(e model.OrderEntry) bool { return cause(e) != "" }) {
			continue
		}
		cancelled, err := s.EndEntries(ctx, o, site.Ending{State: model.OrderCancelled, Cause: cause})
		if err != nil {
			return err
		}
		a.printNodes("The NodeOperation "+o.Name+" is cancelled for", cancelled, "")
	}
	return nil
}

// returnToWork sets the request annotation of the chosen nodes, and follows them back to work.
func (a *App) returnToWork(ctx context.Context, s *site.Site, what, value string, noWait bool) error {
	var returns []*site.Return
	var failures []error
	for _, agent := range s.Chosen {
		if err := s.Annotate(ctx, agent.Node.Name, model.RequestAnnotation, value); err != nil {
			failures = append(failures, err) // the other nodes must still be told
			continue
		}
		returns = append(returns, &site.Return{Before: agent, Value: value, NoWait: noWait})
	}
	entries, err := a.followReturns(ctx, s, what, returns)
	if i := slices.IndexFunc(entries, func(e model.OrderEntry) bool { return e.State == model.OrderFailed }); i >= 0 {
		failures = append(failures, fmt.Errorf("the %s has not worked on %s: %s", what, listOf(nodesIn(entries, model.OrderFailed)), entries[i].Message))
	}
	return joinInOneLine(append(failures, err)...)
}

// followReturns returns an entry for each node, once all have ended.
func (a *App) followReturns(ctx context.Context, s *site.Site, what string, returns []*site.Return) ([]model.OrderEntry, error) {
	printer := a.newRollPrinter()
	var entries []model.OrderEntry
	for _, node := range returns {
		entries = append(entries, model.OrderEntry{Node: node.Before.Node.Name, State: model.OrderPending})
	}
	for waited := time.Duration(0); ; host.Sleep(ctx, returnInterval) {
		roll := render.Roll{Operation: what, State: model.OrderRunning}
		agents, lease, err := s.Turns(ctx)
		switch {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("stopped following, but the %s goes on; to see it, run: %s", what, a.suggest("zedkube status --all"))
		case err != nil:
			roll.Outage = err.Error()
		default:
			s.Agents = agents
			for i, node := range returns {
				if !entries[i].State.Ended() {
					entries[i] = node.Observe(agents, lease, waited)
				}
			}
			waited += returnInterval
		}
		switch {
		case len(nodesIn(entries, model.OrderPending, model.OrderRunning)) > 0:
		case len(nodesIn(entries, model.OrderFailed)) > 0:
			roll.State = model.OrderFailed
		default:
			roll.State = model.OrderSucceeded
		}
		if err := printer.print(roll, entries, s.Agents); err != nil || roll.State.Ended() {
			return entries, err
		}
	}
}

// joinInOneLine is errors.Join for a command's last words, which take one line.
func joinInOneLine(errs ...error) error {
	joined := errors.Join(errs...)
	if joined == nil {
		return nil
	}
	return errors.New(strings.ReplaceAll(joined.Error(), "\n", "; "))
}
