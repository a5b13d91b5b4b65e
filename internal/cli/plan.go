package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/zedkube/zedkube/internal/cli/localnode"
	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	"github.com/zedkube/zedkube/internal/source/alerts"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// PlanOptions are the flags of plan.
type PlanOptions struct {
	Operation ds.Operation
	Overrides model.Overrides
	Target    Target
}

// Plan prints what the operation would do. It returns ErrBlocked if that could not start now.
func (a *App) Plan(ctx context.Context, options PlanOptions) error {
	target, err := a.siteTarget(options.Target)
	if err != nil {
		return err
	}
	if options.Overrides.WithoutAPI {
		return UsageError("a preview needs the API, and while that can be read --without-api changes nothing")
	}
	cfg, running, err := a.runningConfig(ctx)
	if err != nil {
		return err
	}
	// For chosen nodes this may be a laptop, which needs no boot ID.
	bootID, err := host.BootID(cfg.BootIDFile)
	if err != nil && target.IsThisHost() {
		return err
	}
	p := previewer{
		local:   localAgent{cfg: cfg, running: running, bootID: bootID, mistake: a.configMistake(ctx, cfg.RunDir)},
		request: model.Request{Source: control.Source, Operation: options.Operation, Overrides: options.Overrides},
		ownNode: target.IsThisHost(),
	}

	forecasts, err := a.printForecasts(ctx, p, target)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(forecasts, func(f render.Forecast) bool { return !f.Safe }) {
		return ErrBlocked
	}
	return nil
}

func (a *App) printForecasts(ctx context.Context, p previewer, target Target) ([]render.Forecast, error) {
	if len(a.Contexts) > 1 {
		sites, err := printSites(ctx, a, p.local.cfg, target, p.forecast, render.PlanLine)
		return slices.Concat(sites...), err
	}
	site, err := remote.NewSite(p.local.cfg, a.context(), target.Select)
	if err != nil {
		return nil, err
	}
	forecasts, err := p.forecast(ctx, site)
	switch {
	case err != nil:
		return nil, err
	case target.IsThisHost() || len(target.Nodes) == 1:
		return forecasts, printResult(a, forecasts[0], render.Plan)
	}
	return forecasts, printResult(a, forecasts, render.Plans)
}

// previewer previews one request.
type previewer struct {
	local   localAgent
	request model.Request
	ownNode bool // it is for this host, and not for chosen nodes
}

// forecast returns one Forecast for each chosen node, and at least one.
func (p previewer) forecast(ctx context.Context, site *remote.Site) ([]render.Forecast, error) {
	inputs, err := p.read(ctx, site)
	if err != nil {
		return nil, err
	}
	// A Prometheus that hangs may have used up the time of the reads above.
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	read := func(step model.Step) model.Result { return inputs.client.DoReadOnly(ctx, step) }
	var forecasts []render.Forecast
	for _, agent := range inputs.agents {
		c, err := clusterOf(agent.Node.Name, inputs.clusters)
		if err != nil {
			return nil, err
		}
		facts := p.local.factsOf(agent, p.ownNode, inputs.turns)
		snapshot := plan.Snapshot{Config: facts.rules, BootID: facts.bootID, Record: facts.record, Cluster: c, Alerts: inputs.firing}
		snapshot.Inhibitors = p.local.inhibitors(ctx, facts)
		preview := plan.Preview(snapshot, p.request, model.Time{Wall: facts.now, Up: host.Uptime()}, read)
		forecasts = append(forecasts, render.Forecast{Preview: preview, Notes: facts.notes, Incomplete: facts.incomplete})
	}
	addEstimates(forecasts, siteOf(site.Agents), inputs.clusters[0].Longhorn)
	return forecasts, nil
}

// planInputs is what a preview has read of one site.
type planInputs struct {
	agents   []agentreport.Agent // of the chosen nodes
	turns    config.Turns        // where the Lease and kured's lock were read
	client   *cluster.Client
	clusters []model.Cluster
	firing   model.Alerts // by this host's Prometheus
}

func (p previewer) read(ctx context.Context, site *remote.Site) (in planInputs, err error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if p.ownNode {
		err = chooseOwnNode(ctx, site)
	} else {
		err = site.ReadNodes(ctx)
	}
	if err != nil {
		return in, err
	}
	in.agents = site.Chosen
	cfg := site.Config
	in.turns = cfg.Turns
	in.client, err = cluster.NewWithConnection(cfg, site.Connection)
	if err != nil {
		return in, err
	}

	only := "" // for every node
	if len(in.agents) == 1 {
		only = in.agents[0].Node.Name
	}
	var query sync.WaitGroup
	query.Go(func() { in.firing = alerts.Query(ctx, cfg.Holds.Prometheus) })
	in.clusters = in.client.ReadOnce(ctx, only)
	query.Wait()
	return in, nil
}

// chooseOwnNode fills in the site's Agents, and as its Chosen that of the Node which the agent on this host would drain.
func chooseOwnNode(ctx context.Context, site *remote.Site) error {
	client, err := cluster.NewWithConnection(site.Config, site.Connection)
	if err != nil {
		return err
	}
	name, err := localnode.Name(ctx, site.Config, client)
	if err != nil {
		return errors.New("cannot find this node's name: " + kube.Explain(err))
	}
	agents, err := agentreport.Read(ctx, site.Connection)
	if err != nil {
		return fmt.Errorf("%w; zedkube doctor checks access to the API", err)
	}
	site.Agents = agents
	own, found := site.Agents.On(name)
	if !found {
		return fmt.Errorf("the cluster has no Node %q; name one with --node, or use --all", name)
	}
	site.Chosen = []agentreport.Agent{own}
	return nil
}

// clusterOf returns the cluster as that node sees it.
func clusterOf(node string, clusters []model.Cluster) (model.Cluster, error) {
	for _, c := range clusters {
		if c.Self.Name == node && c.Self.UID != "" {
			return c, nil
		}
	}
	if failed := clusters[0].Unsynced; len(failed) > 0 {
		return model.Cluster{}, fmt.Errorf("cannot read %s: %s; zedkube doctor checks access to the API", failed[0].Resource, failed[0].Err)
	}
	return model.Cluster{}, fmt.Errorf("the Node %q has just been deleted", node)
}
