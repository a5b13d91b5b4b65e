package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/removal"
	"github.com/zedkube/zedkube/internal/report/plain"
	"github.com/zedkube/zedkube/internal/source/control"
)

// confirmLocalRetirement is confirmRetirement for the node of this host's agent.
func (a *App) confirmLocalRetirement(ctx context.Context, runDir string, options RequestOptions) error {
	status, err := control.Status(ctx, runDir)
	if err != nil {
		return err
	}
	s, err := a.openSite(ctx, Target{Nodes: []string{status.Node}})
	if err != nil {
		return err
	}
	return a.confirmRetirement(ctx, options, s)
}

// confirmRetirement shows what will be left of the site, also with --yes, and then asks.
func (a *App) confirmRetirement(ctx context.Context, options RequestOptions, s *remote.Site) error {
	left := remote.NodesAfter(s.Agents, s.Chosen.Names())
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
	quorums := remote.QuorumAfter(s.Agents, s.Chosen.Names())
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
	s, err := a.openSite(ctx, Target{Nodes: []string{node}})
	if err != nil {
		return fmt.Errorf("%s is retired, but the steps that remove it depend on the site: %w; leave it running, and see docs/retire.md", node, err)
	}
	// The history has its entry only once the agent has removed its marks.
	a.printRetirement(s.Agents, model.OrderEntry{Node: node, Message: "in a moment, zedkube history names any replica that is left"})
	return nil
}

// printRetirement leaves it to the agents' messages to say what is left, since an override lets replicas stay.
func (a *App) printRetirement(site remote.Agents, entries ...model.OrderEntry) {
	var nodes []string
	for _, entry := range entries {
		nodes = append(nodes, entry.Node)
		if entry.Message != "" {
			a.printMessage(entry.Node + ": " + entry.Message)
		}
	}
	a.printMessage(fmt.Sprintf("Retired and cordoned: %s. To finish, take these steps in their order, and stop if one fails:", listOf(nodes)))
	kubectl := func(arguments string) string { return a.suggest("kubectl", arguments) }
	for i, step := range removal.Steps(remote.ReportedQuorums(site), site.Nodes(), nodes) {
		instruction := render.Removal(step, kubectl)
		a.printMessage(fmt.Sprintf("%d. %s", i+1, instruction.Text))
		for _, command := range instruction.Commands {
			_, _ = fmt.Fprintln(a.remarks(), "  "+plain.Line(command))
		}
	}
}
