package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/site"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// PauseOptions are the flags of pause and resume.
type PauseOptions struct {
	Target site.Target
	Reason string
}

// isForSite reports whether the command is for the site as a whole, and not for some of its nodes.
func (o PauseOptions) isForSite() bool { return o.Target.All || o.Target.IsThisHost() }

// hold returns the annotation that the command sets or lifts, and the nodes that carry it.
// One node's would hold the site, but only until that Node is deleted.
func (o PauseOptions) hold() (annotation string, nodes site.Target) {
	if o.isForSite() {
		return model.SiteHoldAnnotation, site.Target{All: true}
	}
	return model.HoldAnnotation, o.Target
}

// Pause puts the site, or some nodes, on hold.
func (a *App) Pause(ctx context.Context, options PauseOptions) error {
	if err := asUsageError(cmp.Or(options.Target.Validate(), control.CheckReason(options.Reason))); err != nil {
		return err
	}
	annotation, target := options.hold()
	s, err := a.openSite(ctx, target)
	if err != nil {
		return err
	}
	for _, agent := range s.Chosen {
		if why := site.HoldReason(agent.Node, annotation); why != "" {
			a.printMessage(fmt.Sprintf("%s already has the hold, which is kept: %s", agent.Node.Name, why))
			continue
		}
		if err := s.Annotate(ctx, agent.Node.Name, map[string]string{annotation: "paused " + withAuthor(options.Reason)}); err != nil {
			return err
		}
	}
	if options.isForSite() {
		a.printCommand("The site is paused. To go on, run:", a.suggest("zedkube resume"))
	} else {
		a.printCommand("Paused: "+listOf(s.Chosen.Names())+". To go on, run:", a.suggest("zedkube resume", nodeFlag(s.Chosen.Names())))
	}
	a.printMessage("No drain starts, and one that is under way waits. A node that is already drained goes on, and so does a shutdown with a deadline.")
	return nil
}

// Resume lifts what Pause has set. It says first what will go on, and afterwards what still holds nodes.
func (a *App) Resume(ctx context.Context, options PauseOptions) error {
	if err := asUsageError(options.Target.Validate()); err != nil {
		return err
	}
	annotation, target := options.hold()
	s, err := a.openSite(ctx, target)
	if err != nil {
		return err
	}
	lease, leaseErr := s.Lease(ctx)
	orders, ordersErr := s.Orders(ctx)
	if err := cmp.Or(leaseErr, ordersErr); err != nil {
		a.warn(err) // they are only shown
	}
	if held := nodesWith(s.Chosen, annotation); len(held) == 0 {
		a.printMessage("There is no such pause, so nothing has changed.")
	} else {
		a.printWhatGoesOn(s.Chosen, annotation)
		for _, node := range held {
			if err := s.Annotate(ctx, node, map[string]string{annotation: ""}); err != nil {
				return err
			}
		}
		a.printMessage("Resumed.")
	}
	a.printOtherPauses(options, s)
	a.printHaltsThatStay(s.Agents, lease.Halts, orders)
	return nil
}

func nodesWith(agents site.Agents, annotation string) []string {
	return agents.Where(func(agent model.Agent) bool { return site.HoldReason(agent.Node, annotation) != "" }).Names()
}

// printWhatGoesOn says each reason once, although every node has the site's hold.
func (a *App) printWhatGoesOn(agents site.Agents, annotation string) {
	var reasons []string
	for _, node := range agents.Nodes() {
		if why := site.HoldReason(node, annotation); why != "" && !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
			a.printMessage("Lifting the hold: " + why)
		}
	}
	for _, node := range agents.Nodes() {
		report := node.Reported()
		isHalted := slices.ContainsFunc(slices.Concat(report.Blockers, report.Warnings), func(b ds.Blocker) bool { return b.Reason == ds.ReasonHalted })
		for _, request := range report.Requests {
			if report.Phase != ds.Complete && (request.Operation != ds.Update || !isHalted) {
				a.printMessage(fmt.Sprintf("The %s of %s can go on (asked by %s).", cmp.Or(request.Purpose, string(request.Operation)), node.Name, request.Source))
			}
		}
	}
}

// printOtherPauses names those that the other form of resume lifts.
func (a *App) printOtherPauses(options PauseOptions, s *site.Site) {
	if held := nodesWith(s.Agents, model.HoldAnnotation); options.isForSite() && len(held) > 0 {
		a.printCommand("Still on a hold of their own: "+listOf(held)+". To lift it, run:", a.suggest("zedkube resume", nodeFlag(held)))
	}
	if !options.isForSite() && len(nodesWith(s.Agents, model.SiteHoldAnnotation)) > 0 {
		a.printCommand("The site is still paused. To lift that, run:", a.suggest("zedkube resume"))
	}
}

func (a *App) printHaltsThatStay(agents site.Agents, halts []model.Hold, orders []model.Order) {
	isTried := func(halt model.Hold) bool { return site.IsTryingAgain(halt, agents) }
	untried := slices.DeleteFunc(slices.Clone(halts), isTried)
	tried := slices.DeleteFunc(halts, func(halt model.Hold) bool { return !isTried(halt) })
	a.printHalts("Will release, once that node has gone first:", tried, orders)
	a.printHalts("Still halted:", untried, orders)
	if len(untried) > 0 {
		a.printCommand("A resume lifts no halt. Once you have corrected the cause, run:", a.suggest("zedkube retry --all"))
	}
}
