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

const (
	// reconnectTimeout outlasts a restart of the agent by systemd or the kubelet.
	reconnectTimeout  = 20 * time.Second
	reconnectInterval = 100 * time.Millisecond
)

// follow prints the agent's status as it changes, until done accepts one, and returns that.
func (a *App) follow(ctx context.Context, runDir string, estimator drainEstimator, done func(ds.DrainStatus) bool) (ds.DrainStatus, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates := make(chan *ds.DrainStatus)
	ended := make(chan error, 1)
	go func() { ended <- streamStatus(ctx, runDir, reconnectTimeout, updates) }()

	progress := render.NewProgress(a.Out)
	lines := jsonLines[ds.DrainStatus]{out: a.Out}
	redraw := time.NewTicker(time.Second) // the display shows the elapsed time
	defer redraw.Stop()
	var status *ds.DrainStatus // nil while there is no agent
	for {
		select {
		case err := <-ended:
			return ds.DrainStatus{}, err
		case <-redraw.C:
		case status = <-updates:
			if status == nil {
				status = publishedCompletion(runDir, done)
			}
			if status == nil {
				progress.Keep()
				a.printMessage("The agent has gone; waiting for it to start again.")
			}
		}
		if status == nil {
			continue
		}
		var err error
		if a.JSON {
			err = lines.write(*status)
		} else {
			screen := render.Detect(a.Out)
			err = progress.Show(screen, *status, estimator.left(*status, screen.Now))
		}
		if err != nil || done(*status) {
			return *status, err
		}
	}
}

// publishedCompletion returns the status file if it says Complete and done accepts it.
// A reboot can end the agent after it has written that, and before it has sent it.
func publishedCompletion(runDir string, done func(ds.DrainStatus) bool) *ds.DrainStatus {
	published, found := readPublished(runDir)
	if !found || published.Phase != ds.Complete || !done(published.DrainStatus) {
		return nil
	}
	return &published.DrainStatus
}

// streamStatus sends each status, and nil when the connection is lost. It returns when
// ctx ends, or when it has not been able to reconnect within the timeout.
func streamStatus(ctx context.Context, runDir string, timeout time.Duration, updates chan<- *ds.DrainStatus) error {
	report := func(status *ds.DrainStatus) {
		select {
		case updates <- status:
		case <-ctx.Done():
		}
	}
	var lostAt time.Time // zero while connected
	for {
		err := control.Follow(ctx, runDir, func(status ds.DrainStatus) bool {
			lostAt = time.Time{}
			report(&status)
			return true
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !errors.Is(err, control.ErrGone) && !errors.Is(err, control.ErrNoAgent):
			return err
		case lostAt.IsZero():
			lostAt = time.Now()
			report(nil)
		case time.Since(lostAt) > timeout:
			return fmt.Errorf("%w, and is not back after %s; it carries on from its record when it starts", control.ErrGone, timeout)
		}
		host.Sleep(ctx, reconnectInterval)
	}
}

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
func (p *rollPrinter) print(roll render.Roll, entries []model.OrderEntry, agents site.Agents) error {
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
		if agent.Liveness != model.AgentAlive && !entry.State.Ended() {
			node.Agent = agent.Liveness
		}
		node.Remedy = site.RemedyFor(entry, agent)
		roll.Nodes = append(roll.Nodes, node)
	}
	if p.app.JSON {
		return p.lines.write(roll)
	}
	return p.progress.Show(render.Detect(p.app.Out), roll)
}
