package cli

// What the commands that work through the API server share.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
)

// maxReason is the agent's limit too.
const maxReason = 1 << 10

// selection is a site, and the nodes that a command is for.
type selection struct {
	site   *remote.Site
	server string
	agents remote.Agents // of every Node
	chosen remote.Agents
}

func (s selection) names() (names []string) {
	for _, agent := range s.chosen {
		names = append(names, agent.Node.Name)
	}
	return names
}

// choose reads the site's Nodes, and picks those that the target names.
func (a *App) choose(ctx context.Context, target Target) (selection, error) {
	cfg, connection, err := a.connection(a.context())
	if err != nil {
		return selection{}, err
	}
	server, err := connection.Server()
	if err != nil {
		return selection{}, err
	}
	agents, err := remote.ReadAgents(ctx, connection)
	if err != nil {
		return selection{}, err
	}
	site, err := remote.NewSite(connection, withAgentsTurns(cfg, agents).Turns.Namespace)
	if err != nil {
		return selection{}, err
	}
	nodes, err := target.Select(agents.Nodes())
	s := selection{site: site, server: server, agents: agents}
	for _, node := range nodes {
		agent, _ := agents.On(node.Name)
		s.chosen = append(s.chosen, agent)
	}
	return s, err
}

// checkTarget keeps a command that was meant for a site from acting on the host that it is typed on.
func (a *App) checkTarget(target Target) error {
	if target.IsThisHost() && (a.Kubeconfig != "" || len(a.Contexts) > 0) {
		return UsageError("--kubeconfig and --context need --node, --selector or --all; without those the command is for this host")
	}
	return target.Validate()
}

// signed puts who asks before the reason, as the agent does for a command on its own node.
func signed(reason string) string {
	name := "an unknown user"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	text := fmt.Sprintf("by %s on %s", name, cmp.Or(host, "an unknown host"))
	if reason == "" {
		return text
	}
	return text + ": " + reason
}

func checkReason(reason string) error {
	if len(reason) > maxReason {
		return UsageError(fmt.Sprintf("the reason has %d bytes; the limit is %d", len(reason), maxReason))
	}
	return nil
}

// suggest completes a zedkube or kubectl command line, so that a copy of it reaches the same site.
func (a *App) suggest(words ...string) string {
	if a.Kubeconfig != "" {
		words = append(words, "--kubeconfig", shellWord(a.Kubeconfig))
	}
	if a.context() != "" {
		words = append(words, "--context", shellWord(a.context()))
	}
	return strings.Join(words, " ")
}

func shellWord(text string) string {
	if regexp.MustCompile(`^[\w@%+=:,./-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func nodeFlag(names []string) string { return "--node " + strings.Join(names, ",") }

func listOf(names []string) string { return strings.Join(names, ", ") }

// nodesIn names the nodes whose entries are in one of those states.
func nodesIn(entries []model.OrderEntry, states ...model.OrderState) (names []string) {
	for _, entry := range entries {
		if slices.Contains(states, entry.State) {
			names = append(names, entry.Node)
		}
	}
	return names
}

// rollPrinter prints a roll as it changes, as text or as JSON.
type rollPrinter struct {
	app      *App
	progress *render.RollProgress
	lines    jsonLines[render.Roll]
}

func (a *App) newRollPrinter() *rollPrinter {
	return &rollPrinter{app: a, progress: render.NewRollProgress(a.Out), lines: jsonLines[render.Roll]{out: a.Out}}
}

// print shows the roll with those entries as its nodes.
func (p *rollPrinter) print(roll render.Roll, entries []model.OrderEntry, agents remote.Agents) error {
	roll.Nodes = []render.RollNode{}
	for _, entry := range entries {
		node := render.RollNode{
			Name:        entry.Node,
			State:       entry.State,
			Message:     entry.Message,
			NeedsPerson: entry.NeedsPerson,
			StartedAt:   entry.StartedAt,
			EndedAt:     entry.EndedAt,
		}
		if agent, _ := agents.On(entry.Node); agent.Liveness != agentreport.Alive && !entry.State.Ended() {
			node.Agent = string(agent.Liveness)
		}
		roll.Nodes = append(roll.Nodes, node)
	}
	if p.app.JSON {
		return p.lines.write(roll)
	}
	return p.progress.Show(render.Detect(p.app.Out), roll)
}
