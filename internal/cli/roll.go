package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
)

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
	app       *App
	progress  *render.RollProgress
	lines     jsonLines[render.Roll]
	estimator rollEstimator
}

func (a *App) newRollPrinter() *rollPrinter {
	return &rollPrinter{
		app: a, progress: render.NewRollProgress(a.Out), lines: jsonLines[render.Roll]{out: a.Out},
		estimator: rollEstimator{runningSince: map[string]time.Time{}},
	}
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
		agent, _ := agents.On(entry.Node)
		if agent.Liveness != agentreport.Alive && !entry.State.Ended() {
			node.Agent = agent.Liveness
		}
		node.Remedy = remote.RemedyFor(entry, agent)
		roll.Nodes = append(roll.Nodes, node)
	}
	if p.app.JSON {
		return p.lines.write(roll)
	}
	return p.progress.Show(render.Detect(p.app.Out), roll)
}
