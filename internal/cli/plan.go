package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zedkube/zedkube/internal/cli/localnode"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/guard"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	"github.com/zedkube/zedkube/internal/site"
	"github.com/zedkube/zedkube/internal/source/alerts"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// PlanOptions are the flags of plan.
type PlanOptions struct {
	Operation ds.Operation
	Overrides model.Overrides
	Target    site.Target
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

func (a *App) printForecasts(ctx context.Context, p previewer, target site.Target) ([]render.Forecast, error) {
	if len(a.Contexts) > 1 {
		sites, err := printSites(ctx, a, p.local.cfg, target, p.forecast, render.PlanLine)
		return slices.Concat(sites...), err
	}
	s, err := site.New(p.local.cfg, a.context(), target)
	if err != nil {
		return nil, err
	}
	forecasts, err := p.forecast(ctx, s)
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
func (p previewer) forecast(ctx context.Context, s *site.Site) ([]render.Forecast, error) {
	inputs, err := p.read(ctx, s)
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
	addEstimates(forecasts, siteOf(s.Agents), inputs.clusters[0].Longhorn)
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

func (p previewer) read(ctx context.Context, s *site.Site) (in planInputs, err error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if p.ownNode {
		err = chooseOwnNode(ctx, s)
	} else {
		err = s.ReadNodes(ctx)
	}
	if err != nil {
		return in, err
	}
	in.agents = s.Chosen
	cfg := s.Config
	in.turns = cfg.Turns
	in.client, err = cluster.NewWithConnection(cfg, s.Connection)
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
func chooseOwnNode(ctx context.Context, s *site.Site) error {
	client, err := cluster.NewWithConnection(s.Config, s.Connection)
	if err != nil {
		return err
	}
	name, err := localnode.Name(ctx, s.Config, client)
	if err != nil {
		return errors.New("cannot find this node's name: " + kube.Explain(err))
	}
	agents, err := agentreport.Read(ctx, s.Connection)
	if err != nil {
		return fmt.Errorf("%w; zedkube doctor checks access to the API", err)
	}
	s.Agents = agents
	own, found := s.Agents.On(name)
	if !found {
		return fmt.Errorf("the cluster has no Node %q; name one with --node, or use --all", name)
	}
	s.Chosen = []agentreport.Agent{own}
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

// localAgent is what is known on the host that runs the command, which may be a laptop.
type localAgent struct {
	cfg     config.Config
	running bool   // an agent here runs cfg
	bootID  string // empty if it cannot be read
	mistake model.ConfigMistake
}

// nodeFacts are what one node's preview goes by, beside the cluster.
type nodeFacts struct {
	rules  model.Config
	bootID string
	record model.Record
	now    time.Time
	notes  []string
	// incomplete is set if the node's agent applies rules that the preview cannot.
	incomplete bool
}

func (f *nodeFacts) cannotJudge(format string, args ...any) {
	f.incomplete = true
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

// factsOf goes by the configuration that the node's agent runs, and notes where it cannot.
// With ownNode the Node counts as this host's, whatever its boot ID. The cluster was read with readWith.
func (l localAgent) factsOf(agent agentreport.Agent, ownNode bool, readWith config.Turns) nodeFacts {
	f := nodeFacts{rules: l.cfg.Rules(), bootID: agent.Node.BootID, now: agent.ReadAt, notes: []string{}}
	if ownNode || l.bootID != "" && l.bootID == agent.Node.BootID {
		f.bootID = l.bootID // the rules refuse a Node that has another
		f.now = time.Now()
		f.rules.Mistake = l.mistake
		f.readRecord(l.cfg.StateDir, agent.Node.Name)
		// An agent that does not run will read the file when it starts.
		if l.running || agent.Liveness != agentreport.Alive || agent.Report.BootID != l.bootID {
			return f
		}
	}
	f.useReport(agent, readWith)
	return f
}

// inhibitors asks logind if the node is this host. Those of another host cannot be seen, and count as none.
func (l localAgent) inhibitors(ctx context.Context, f nodeFacts) model.Inhibitors {
	if f.bootID != l.bootID || len(f.rules.Inhibitable) == 0 {
		return model.Inhibitors{Known: true}
	}
	return guard.Inhibitors(ctx, l.cfg.Guard)
}

func (f *nodeFacts) readRecord(stateDir, node string) {
	record, err := host.LoadRecord(stateDir)
	if err != nil {
		f.cannotJudge("the reboot limit is not checked: %v", err)
	}
	if record.Op != nil {
		f.notes = append(f.notes, fmt.Sprintf("a %s is already under way on %s, and is left out here; see zedkube status.", record.Op.Kind, node))
	}
	f.record = record
}

// useReport replaces this host's rules with those that the agent has reported.
func (f *nodeFacts) useReport(agent agentreport.Agent, readWith config.Turns) {
	node := agent.Node.Name
	rules, err := reportedRules(agent)
	if err != nil {
		f.cannotJudge("the configuration of %s (windows, hooks, holds, limits) cannot be seen: %v. "+
			"This host's, or the defaults, stand in. Run zedkube plan on that node to be sure.", node, err)
		return
	}
	if agent.Liveness != agentreport.Alive {
		f.cannotJudge("%s. This goes by its last configuration, and nothing would start until it runs.", agent.Sentence)
	}
	// The address of an agent's Prometheus is not reported, and may be out of reach from here.
	switch {
	case rules.CheckAlerts && f.rules.CheckAlerts:
		f.notes = append(f.notes, fmt.Sprintf("the alerts that hold %s are judged by this host's holds.prometheus.", node))
	case rules.CheckAlerts:
		rules.CheckAlerts = false
		f.cannotJudge("alerts can hold %s, and are not checked from here. Run zedkube plan on that node to be sure.", node)
	}
	reported := agent.Report.Config
	if slices.ContainsFunc(reported.Windows, func(w config.Window) bool { return w.TimeZone == "Local" }) {
		f.cannotJudge("%s has a window in its local time, for which this host's zone stands in.", node)
	}
	if reported.Turns.Namespace != readWith.Namespace || reported.Turns.Kured != readWith.Kured {
		f.cannotJudge("%s looks for turns in another place than the other nodes do. zedkube plan --node %[1]s reads them there.", node)
	}
	f.rules = rules
	f.record.Reboots = agent.Report.Reboots
}

func reportedRules(agent agentreport.Agent) (model.Config, error) {
	switch {
	case agent.Report == nil:
		return model.Config{}, errors.New(agent.Sentence)
	case agent.Report.Config == nil:
		return model.Config{}, errors.New("it is too large for the agent's report")
	}
	return agent.Report.Config.Rules()
}
