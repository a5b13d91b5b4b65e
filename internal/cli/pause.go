package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/model"
)

// PauseOptions are the flags of pause and resume.
type PauseOptions struct {
	Target Target
	Reason string
}

// isForSite reports whether the command is for the site as a whole, and not for some of its nodes.
func (o PauseOptions) isForSite() bool { return o.Target.All || o.Target.IsThisHost() }

// hold returns the annotation that the command sets or lifts, and the nodes that carry it.
// One node's would hold the site, but only until that Node is deleted.
func (o PauseOptions) hold() (annotation string, nodes Target) {
	if o.isForSite() {
		return model.SiteHoldAnnotation, Target{All: true}
	}
	return model.HoldAnnotation, o.Target
}

// Pause puts the site, or some nodes, on hold.
func (a *App) Pause(ctx context.Context, options PauseOptions) error {
	if err := cmp.Or(options.Target.Validate(), checkReason(options.Reason)); err != nil {
		return err
	}
	annotation, target := options.hold()
	s, err := a.choose(ctx, target)
	if err != nil {
		return err
	}
	for _, agent := range s.chosen {
		if why, held := agent.Node.Annotations[annotation]; held {
			a.printMessage(fmt.Sprintf("%s already has the hold, which is kept: %s", agent.Node.Name, cmp.Or(why, "no reason given")))
			continue
		}
		if err := s.site.Annotate(ctx, agent.Node.Name, annotation, "paused "+signed(options.Reason)); err != nil {
			return err
		}
	}
	if options.isForSite() {
		a.printMessage("The site is paused. To go on, run: " + a.suggest("zedkube resume"))
	} else {
		a.printMessage(fmt.Sprintf("Paused: %s. To go on, run: %s", listOf(s.names()), a.suggest("zedkube resume", nodeFlag(s.names()))))
	}
	a.printMessage("No drain starts, and one that is under way waits. A node that is already drained goes on, and so does a shutdown with a deadline.")
	return nil
}

// Resume lifts what Pause has set, and the halts that failures have set. It says first what will go on.
func (a *App) Resume(ctx context.Context, options PauseOptions) error {
	if err := options.Target.Validate(); err != nil {
		return err
	}
	annotation, target := options.hold()
	s, err := a.choose(ctx, target)
	if err != nil {
		return err
	}
	lease, err := s.site.Lease(ctx)
	if err != nil {
		return err
	}
	held := nodesWith(s.chosen, annotation)
	halts := slices.DeleteFunc(slices.Clone(lease.Halts), func(h model.Halt) bool {
		return !options.isForSite() && !slices.Contains(s.names(), h.Node)
	})
	if len(held) == 0 && len(halts) == 0 {
		a.printMessage("There is no such hold or halt, so nothing has changed.")
		a.printWhatStays(options, s, lease)
		return nil
	}

	a.printWhatGoesOn(s, annotation, halts)
	if len(halts) > 0 {
		if err := s.site.RemoveHalts(ctx, halts); err != nil {
			return err
		}
	}
	for _, node := range held {
		if err := s.site.Annotate(ctx, node, annotation, ""); err != nil {
			return err
		}
	}
	a.printMessage("Resumed.")
	a.printWhatStays(options, s, lease)
	return nil
}

func nodesWith(agents remote.Agents, annotation string) (names []string) {
	for _, agent := range agents {
		if _, found := agent.Node.Annotations[annotation]; found {
			names = append(names, agent.Node.Name)
		}
	}
	return names
}

func (a *App) printWhatGoesOn(s selection, annotation string, halts []model.Halt) {
	var reasons []string
	for _, agent := range s.chosen {
		if why, held := agent.Node.Annotations[annotation]; held && !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
			a.printMessage("Lifting the hold: " + cmp.Or(why, "no reason given"))
		}
	}
	for _, halt := range halts {
		a.printMessage(fmt.Sprintf("Lifting the halt after the failure on %s: %s", halt.Node, halt.Message))
		if halt.Version != "" {
			a.printMessage(fmt.Sprintf("Other nodes may then update to %s, although it has failed there.", halt.Version))
		}
	}
	for _, agent := range s.chosen {
		if agent.Report == nil {
			continue
		}
		for _, request := range agent.Report.Requests {
			if request.Purpose == "" {
				a.printMessage(fmt.Sprintf("This lets the %s of %s go on, which %s has asked for.", request.Operation, agent.Node.Name, request.Source))
			}
		}
	}
}

// printWhatStays names what still keeps nodes from going on, since the other form of resume lifts it.
func (a *App) printWhatStays(options PauseOptions, s selection, lease model.Lease) {
	if options.isForSite() {
		held := nodesWith(s.agents, model.HoldAnnotation)
		a.printNodes("Still on a hold of their own", held, "To lift it, run: "+a.suggest("zedkube resume", nodeFlag(held)))
		return
	}
	haltedByOthers := slices.ContainsFunc(lease.Halts, func(h model.Halt) bool { return !slices.Contains(s.names(), h.Node) })
	if haltedByOthers || len(nodesWith(s.agents, model.SiteHoldAnnotation)) > 0 {
		a.printMessage("The site is still paused or halted. To lift that, run: " + a.suggest("zedkube resume"))
	}
}
