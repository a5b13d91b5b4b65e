package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/removal"
	"github.com/zedkube/zedkube/internal/report/plain"
	"github.com/zedkube/zedkube/internal/site"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// confirmLocalRetirement is confirmRetirement for the node of this host's agent.
func (a *App) confirmLocalRetirement(ctx context.Context, runDir string, options RequestOptions) error {
	status, err := control.Status(ctx, runDir)
	if err != nil {
		return err
	}
	s, err := a.openSite(ctx, site.Target{Nodes: []string{status.Node}})
	if err != nil {
		return err
	}
	return a.confirmRetirement(ctx, options, s)
}

// confirmRetirement shows what will be left of the site, also with --yes, and then asks.
func (a *App) confirmRetirement(ctx context.Context, options RequestOptions, s *site.Site) error {
	left := site.NodesAfter(s.Agents, s.Chosen.Names())
	if len(left) == 0 {
		return errors.New("no node would be left to take the VMs and the replicas; to switch the site off, use zedkube shutdown")
	}
	if err := a.refuseLosses(ctx, options, s); err != nil {
		return err
	}
	names := listOf(s.Chosen.Names())
	lines := []string{fmt.Sprintf("Every VM, pod and replica will be moved off %s for good. That leaves %d of the %d nodes at %s.", names, len(left), len(s.Agents), s.Server())}
	if options.Overrides.AcceptLoss {
		lines = append(lines, "With --accept-redundancy-loss, a replica that no other node can take stays behind.")
	}
	quorums := site.QuorumAfter(s.Agents, s.Chosen.Names())
	if len(quorums) == 0 {
		quorums = []string{"No quorum loses a member."}
	}
	for _, line := range append(lines, quorums...) {
		_, _ = fmt.Fprint(a.ErrOut, render.Text(render.Detect(a.ErrOut), line))
	}
	if options.Yes {
		return nil
	}
	questions := []question{{subject: "a retirement", prompt: "Retire " + names + "?"}}
	return a.confirm(ctx, append(questions, overrideQuestions(options.Overrides)...)...)
}

// printLocalRetirement ends the retirement of this host's node.
func (a *App) printLocalRetirement(ctx context.Context, node string) error {
	s, err := a.openSite(ctx, site.Target{Nodes: []string{node}})
	if err != nil {
		return fmt.Errorf("%s is retired, but the steps that remove it depend on the site: %w; leave it running, and see docs/retire.md", node, err)
	}
	// The history has its entry only once the agent has removed its marks.
	a.printRetirement(s.Agents, model.OrderEntry{Node: node, Message: "in a moment, zedkube history names any replica that is left"})
	return nil
}

// printRetirement leaves it to the agents' messages to say what is left, since an override lets replicas stay.
func (a *App) printRetirement(s site.Agents, entries ...model.OrderEntry) {
	var nodes []string
	for _, entry := range entries {
		nodes = append(nodes, entry.Node)
		if entry.Message != "" {
			a.printMessage(entry.Node + ": " + entry.Message)
		}
	}
	a.printMessage(fmt.Sprintf("Retired and cordoned: %s. To finish, take these steps in their order, and stop if one fails:", listOf(nodes)))
	kubectl := func(arguments string) string { return a.suggest("kubectl", arguments) }
	for i, step := range removal.Steps(site.ReportedQuorums(s), s.Nodes(), nodes) {
		instruction := render.Removal(step, kubectl)
		a.printMessage(fmt.Sprintf("%d. %s", i+1, instruction.Text))
		for _, command := range instruction.Commands {
			_, _ = fmt.Fprintln(a.remarks(), "  "+plain.Line(command))
		}
	}
}

// losses picks the blockers that name what would be lost with the node. No wait ends those, so retire does not wait for them.
func losses(blockers []ds.Blocker) []ds.Blocker {
	reasons := []ds.Reason{ds.ReasonLocalData, ds.ReasonPodStays, ds.ReasonReplicaStays}
	return slices.DeleteFunc(slices.Clone(blockers), func(b ds.Blocker) bool {
		return b.Needs != ds.NeedsPerson || !slices.Contains(reasons, b.Reason)
	})
}

// refuseLosses previews the retirement on every chosen node, so that none is emptied for an order that another cannot follow.
// What it cannot read is left to the agents, which judge again before they disturb anything.
func (a *App) refuseLosses(ctx context.Context, options RequestOptions, s *site.Site) error {
	p := previewer{cfg: s.Config, request: options.request()}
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
		_, _ = fmt.Fprint(a.ErrOut, render.Text(screen, fmt.Sprintf("%s: %s (%s). What to do: %s.", node, model.Sentence(b), b.Reason, b.Remedy)))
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
func (a *App) stuckOrderError(o site.Observation) error {
	entries := site.Entries(o.Order, nil)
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
