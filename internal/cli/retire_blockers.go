package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// losses picks the blockers that name what would be lost with the node. No wait ends those, so retire does not wait for them.
func losses(blockers []ds.Blocker) []ds.Blocker {
	reasons := []ds.Reason{ds.ReasonLocalData, ds.ReasonPodStays, ds.ReasonReplicaStays}
	return slices.DeleteFunc(slices.Clone(blockers), func(b ds.Blocker) bool {
		return b.Needs != ds.NeedsPerson || !slices.Contains(reasons, b.Reason)
	})
}

// refuseLosses previews the retirement on every chosen node, so that none is emptied for an order that another cannot follow.
// What it cannot read is left to the agents, which judge again before they disturb anything.
func (a *App) refuseLosses(ctx context.Context, options RequestOptions, s *remote.Site) error {
	p := previewer{local: localAgent{cfg: s.Config}, request: options.request()}
	p.request.Source = control.Source
	forecasts, err := p.forecast(ctx, s)
	if err != nil {
		return err
	}
	var blocked []string
	for _, forecast := range forecasts {
		if a.printLosses(forecast.Node, forecast.Blockers) {
			blocked = append(blocked, forecast.Node)
		}
	}
	if len(blocked) == 0 {
		return nil
	}
	return fmt.Errorf("%s cannot be retired yet, so nothing has been ordered; deal with the above, and run this again", listOf(blocked))
}

func (a *App) printLosses(node string, blockers []ds.Blocker) (found bool) {
	screen := render.Detect(a.ErrOut)
	for _, b := range losses(blockers) {
		_, _ = fmt.Fprint(a.ErrOut, render.Text(screen, fmt.Sprintf("%s: %s (%s). What to do: %s.", node, agentreport.Sentence(b), b.Reason, b.Remedy)))
		found = true
	}
	return found
}

// retirementIsStuck reports whether this host's agent has found a loss that the preview had not.
func retirementIsStuck(request model.Request, status ds.DrainStatus) bool {
	return request.Purpose == model.Retirement && status.Phase == ds.Blocked && len(losses(status.Blockers)) > 0
}

// stuckRetirementError names those losses. The request stands.
func (a *App) stuckRetirementError(status ds.DrainStatus) error {
	a.printLosses(status.Node, status.Blockers)
	return fmt.Errorf("the retirement of %s is blocked; it goes on by itself once the above is dealt with, and zedkube cancel withdraws it", status.Node)
}

// stuckOrderError does the same for an order, once no other node of it is under way. It is nil for any other order.
func (a *App) stuckOrderError(o remote.Observation) error {
	entries := remote.Entries(o.Order, nil)
	if o.Order.Request.Purpose != model.Retirement || len(nodesIn(entries, model.OrderRunning)) > 0 {
		return nil
	}
	var blocked []string
	for _, entry := range entries {
		agent, _ := o.Agents.On(entry.Node)
		waits := entry.State == model.OrderWaiting && entry.NeedsPerson
		if waits && agent.Report != nil && agent.Report.Purpose() == string(model.Retirement) && a.printLosses(entry.Node, agent.Report.Blockers) {
			blocked = append(blocked, entry.Node)
		}
	}
	if len(blocked) == 0 {
		return nil
	}
	if retired := slices.DeleteFunc(entries, func(e model.OrderEntry) bool { return e.State != model.OrderSucceeded }); len(retired) > 0 {
		a.printRetirement(o.Agents, retired...)
	}
	return fmt.Errorf("the retirement of %s is blocked; it goes on by itself once the above is dealt with; to withdraw it, run: %s",
		listOf(blocked), a.suggest("kubectl delete nodeoperation", o.Order.Name))
}
