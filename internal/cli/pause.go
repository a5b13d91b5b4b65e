package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/site"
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
	if err := cmp.Or(asUsageError(options.Target.Validate()), checkReason(options.Reason)); err != nil {
		return err
	}
	annotation, target := options.hold()
	s, err := a.openSite(ctx, target)
	if err != nil {
		return err
	}
	for _, agent := range s.Chosen {
		if why, held := agent.Node.Annotations[annotation]; held {
			a.printMessage(fmt.Sprintf("%s already has the hold, which is kept: %s", agent.Node.Name, cmp.Or(why, "no reason given")))
			continue
		}
		if err := s.Annotate(ctx, agent.Node.Name, annotation, "paused "+withAuthor(options.Reason)); err != nil {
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
	if held := nodesWith(s.Chosen, annotation); len(held) == 0 {
		a.printMessage("There is no such pause, so nothing has changed.")
	} else {
		a.printWhatGoesOn(ctx, s, annotation)
		for _, node := range held {
			if err := s.Annotate(ctx, node, annotation, ""); err != nil {
				return err
			}
		}
		a.printMessage("Resumed.")
	}
	a.printOtherPauses(options, s)
	a.printHaltsThatStay(ctx, s)
	return nil
}

func nodesWith(agents site.Agents, annotation string) (names []string) {
	for _, agent := range agents {
		if _, found := agent.Node.Annotations[annotation]; found {
			names = append(names, agent.Node.Name)
		}
	}
	return names
}

// printWhatGoesOn says each reason once, although every node has the site's hold.
func (a *App) printWhatGoesOn(ctx context.Context, s *site.Site, annotation string) {
	var reasons []string
	for _, agent := range s.Chosen {
		if why, held := agent.Node.Annotations[annotation]; held && !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
			a.printMessage("Lifting the hold: " + cmp.Or(why, "no reason given"))
		}
	}
	orders, err := s.Orders(ctx)
	if err != nil {
		a.warn(err) // they are only shown
	}
	for _, o := range orders {
		nodes := slices.DeleteFunc(nodesIn(o.Status.Entries, model.OrderWaiting, model.OrderRunning), func(node string) bool {
			return !slices.Contains(s.Chosen.Names(), node)
		})
		if len(nodes) > 0 && !o.Suspend {
			a.printMessage(fmt.Sprintf("The %s of %s can go on (NodeOperation %s).", o.Request.Name(), listOf(nodes), o.Name))
		}
	}
	for _, agent := range s.Chosen {
		if agent.Report == nil {
			continue
		}
		isHalted := slices.ContainsFunc(slices.Concat(agent.Report.Blockers, agent.Report.Warnings), func(b ds.Blocker) bool { return b.Reason == ds.ReasonHalted })
		for _, request := range agent.Report.Requests {
			if request.Purpose == "" && !strings.HasPrefix(request.Source, model.OrderSourcePrefix) && (request.Operation != ds.Update || !isHalted) {
				a.printMessage(fmt.Sprintf("The %s of %s can go on (asked by %s).", request.Operation, agent.Node.Name, request.Source))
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

func (a *App) printHaltsThatStay(ctx context.Context, s *site.Site) {
	lease, leaseErr := s.Lease(ctx)
	orders, ordersErr := s.Orders(ctx)
	if err := cmp.Or(leaseErr, ordersErr); err != nil {
		a.warn(err) // they are only shown
	}
	isTried := func(halt model.Halt) bool { return site.IsTryingAgain(halt, s.Agents, orders) }
	untried := slices.DeleteFunc(slices.Clone(lease.Halts), isTried)
	tried := slices.DeleteFunc(lease.Halts, func(halt model.Halt) bool { return !isTried(halt) })
	a.printHalts("Will release, once that node has gone first:", tried, orders)
	a.printHalts("Still halted:", untried, orders)
	if len(untried) > 0 {
		a.printCommand("A resume lifts no halt. Once you have corrected the cause, run:", a.suggest("zedkube retry --all"))
	}
}
