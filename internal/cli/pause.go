package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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

// Resume lifts what Pause has set, and the halts that failures have set. It says first what will go on.
func (a *App) Resume(ctx context.Context, options PauseOptions) error {
	if err := options.Target.Validate(); err != nil {
		return err
	}
	annotation, target := options.hold()
	s, err := a.openSite(ctx, target)
	if err != nil {
		return err
	}
	lease, err := s.Lease(ctx)
	if err != nil {
		return err
	}
	held := nodesWith(s.Chosen, annotation)
	halts := slices.DeleteFunc(slices.Clone(lease.Halts), func(h model.Halt) bool {
		return !options.isForSite() && !slices.Contains(s.Chosen.Names(), h.Node)
	})
	if len(held) == 0 && len(halts) == 0 {
		a.printMessage("There is no such hold or halt, so nothing has changed.")
		a.printWhatStays(options, s, lease)
		return nil
	}

	orders, err := s.Orders(ctx)
	if err != nil {
		a.warn(err) // they are only shown
	}
	a.printWhatGoesOn(s, orders, annotation, halts)
	if len(halts) > 0 {
		if err := s.RemoveHalts(ctx, halts); err != nil {
			return err
		}
	}
	for _, node := range held {
		if err := s.Annotate(ctx, node, annotation, ""); err != nil {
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

// printWhatGoesOn says each thing once, although every node has the site's hold, and a failure may set two halts.
func (a *App) printWhatGoesOn(s *remote.Site, orders []model.Order, annotation string, halts []model.Halt) {
	var said []string
	say := func(format string, args ...any) {
		if line := fmt.Sprintf(format, args...); !slices.Contains(said, line) {
			said = append(said, line)
			a.printMessage(line)
		}
	}
	for _, agent := range s.Chosen {
		if why, held := agent.Node.Annotations[annotation]; held {
			say("Lifting the hold: %s", cmp.Or(why, "no reason given"))
		}
	}
	for _, halt := range halts {
		say("Lifting the halt after the failure on %s: %s", halt.Node, halt.Message)
		if halt.Version != "" {
			say("Any node may then update to %s, although that version has failed on %s.", halt.Version, halt.Node)
		}
	}
	for _, o := range orders {
		wasHalted := slices.ContainsFunc(halts, func(h model.Halt) bool { return h.OrderUID == o.UID })
		nodes := slices.DeleteFunc(nodesIn(o.Status.Entries, model.OrderWaiting, model.OrderRunning, model.OrderHalted), func(node string) bool {
			return !wasHalted && !slices.Contains(s.Chosen.Names(), node)
		})
		if len(nodes) > 0 && !o.Suspend {
			say("The %s of %s can go on (NodeOperation %s).", o.Request.Name(), listOf(nodes), o.Name)
		}
	}
	for _, agent := range s.Chosen {
		if agent.Report == nil {
			continue
		}
		for _, request := range agent.Report.Requests {
			if request.Purpose == "" && !strings.HasPrefix(request.Source, "order/") {
				say("The %s of %s can go on (asked by %s).", request.Operation, agent.Node.Name, request.Source)
			}
		}
	}
}

// printWhatStays names what still keeps nodes from going on, since the other form of resume lifts it.
func (a *App) printWhatStays(options PauseOptions, s *remote.Site, lease model.Lease) {
	if options.isForSite() {
		if held := nodesWith(s.Agents, model.HoldAnnotation); len(held) > 0 {
			a.printCommand("Still on a hold of their own: "+listOf(held)+". To lift it, run:", a.suggest("zedkube resume", nodeFlag(held)))
		}
		return
	}
	haltedByOthers := slices.ContainsFunc(lease.Halts, func(h model.Halt) bool { return !slices.Contains(s.Chosen.Names(), h.Node) })
	if haltedByOthers || len(nodesWith(s.Agents, model.SiteHoldAnnotation)) > 0 {
		a.printCommand("The site is still paused or halted. To lift that, run:", a.suggest("zedkube resume"))
	}
}
