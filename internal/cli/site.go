package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/order"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
)

// siteInterval is how often status --all --watch reads the site.
const siteInterval = 2 * time.Second

// siteReader reads the chosen nodes of one site through its API server.
type siteReader struct {
	cfg        config.Config // this host's
	connection *kube.Connection
	target     Target
}

// newSiteReader sends no request. An empty context stands for the kubeconfig's current one.
func newSiteReader(cfg config.Config, context string, target Target) (siteReader, error) {
	connection, err := kube.NewContextConnection(cfg.Kubeconfig, context)
	return siteReader{cfg: cfg, connection: connection, target: target}, err
}

// siteTarget returns the nodes that a command that only reads is for. A context without a choice of nodes means all.
func (a *App) siteTarget(target Target) (Target, error) {
	if target.IsThisHost() && len(a.Contexts) > 0 {
		target.All = true
	}
	return target, target.Validate()
}

// readAgents returns the agents of all nodes, and those of the chosen ones.
func (r siteReader) readAgents(ctx context.Context) (all, chosen []agentreport.Agent, err error) {
	all, err = agentreport.Read(ctx, r.connection)
	if err != nil {
		return nil, nil, err
	}
	if _, err := r.target.Select(nodesOfAgents(all)); err != nil {
		return nil, nil, err
	}
	chosen = slices.DeleteFunc(slices.Clone(all), func(agent agentreport.Agent) bool { return !r.target.Matches(agent.Node) })
	return all, chosen, nil
}

func nodesOfAgents(agents []agentreport.Agent) (nodes []model.Node) {
	for _, agent := range agents {
		nodes = append(nodes, agent.Node)
	}
	return nodes
}

// withAgentsTurns makes cfg look for the Lease and for kured's lock where the agents do, since a
// laptop has no configuration of the site. It goes by the first agent that tells, and prefers a live one.
func withAgentsTurns(cfg config.Config, agents []agentreport.Agent) config.Config {
	tells := func(agent agentreport.Agent) bool { return agent.Report != nil && agent.Report.Config != nil }
	i := slices.IndexFunc(agents, func(agent agentreport.Agent) bool { return tells(agent) && agent.Liveness == agentreport.Alive })
	if i < 0 {
		i = slices.IndexFunc(agents, tells)
	}
	if i >= 0 {
		cfg.Turns = agents[i].Report.Config.Turns
	}
	return cfg
}

func readSite(ctx context.Context, r siteReader) (render.Site, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	all, chosen, err := r.readAgents(ctx)
	if err != nil {
		return render.Site{}, err
	}
	client, err := cluster.NewWithConnection(withAgentsTurns(r.cfg, slices.Concat(chosen, all)), r.connection)
	if err != nil {
		return render.Site{}, err
	}
	lease, err := client.ReadLease(ctx)
	if err != nil {
		return render.Site{}, err
	}

	// Turns, halts and pauses bear on every node, so they are shown whichever nodes are chosen.
	site := render.NewSite(nodesOfAgents(all), lease)
	site.AddReports(all)
	site.Nodes = slices.DeleteFunc(site.Nodes, func(n render.SiteNode) bool {
		return !slices.ContainsFunc(chosen, func(agent agentreport.Agent) bool { return agent.Node.Name == n.Name })
	})
	orders, err := r.readOrders(ctx)
	if err != nil { // a role from before the CRD may not allow it
		site.Notes = append(site.Notes, "the NodeOperations cannot be read: "+kube.Explain(err))
	}
	site.AddOrders(orders)
	return site, nil
}

func (r siteReader) readOrders(ctx context.Context) ([]model.Order, error) {
	orders, err := order.New(r.connection)
	if err != nil {
		return nil, err
	}
	return orders.List(ctx)
}

func (a *App) siteStatus(ctx context.Context, target Target, watch bool) error {
	cfg, _, err := a.runningConfig(ctx)
	if err != nil {
		return err
	}
	if len(a.Contexts) > 1 {
		if watch {
			return UsageError("--watch follows one site: give one --context")
		}
		_, err := printSites(ctx, a, cfg, target, readSite, render.SiteLine)
		return err
	}
	reader, err := newSiteReader(cfg, a.context(), target)
	if err != nil {
		return err
	}
	site, err := readSite(ctx, reader)
	if err != nil {
		return err
	}
	if watch {
		return a.watchSite(ctx, reader, site)
	}
	return printResult(a, site, render.SiteStatus)
}

// watchSite prints the site, and then its changes until ctx ends. A failed read does
// not end it, since the API server may be on the very node that reboots.
func (a *App) watchSite(ctx context.Context, reader siteReader, site render.Site) error {
	progress := render.NewProgress(a.Out)
	lines := jsonLines[render.Site]{out: a.Out}
	var readErr error
	for ctx.Err() == nil {
		screen := render.Detect(a.Out)
		var err error
		switch {
		case readErr != nil && a.JSON:
			a.printMessage(readErr.Error())
		case readErr != nil:
			err = progress.Replace(screen, render.Text(screen, fmt.Sprintf("%v; trying again", readErr)))
		case a.JSON:
			err = lines.write(site)
		default:
			err = progress.Replace(screen, render.SiteStatus(screen, site))
		}
		if err != nil {
			return err
		}
		sleep(ctx, siteInterval)
		site, readErr = readSite(ctx, reader)
	}
	return nil
}
