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
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/source/alerts"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const remoteNote = "from here, another node's own configuration (windows, hooks, holds, limits), its past reboots and its pending " +
	"requests cannot be seen. This host's configuration, or the defaults, stand in. Run zedkube plan on that node to be sure."

// PlanOptions are the flags of plan.
type PlanOptions struct {
	Operation ds.Operation
	Overrides model.Overrides
	Node      string
	All       bool
}

// forThisHost reports whether the preview is for the Node that the agent here would drain.
func (o PlanOptions) forThisHost() bool { return o.Node == "" && !o.All }

// Plan prints what the operation would do. It returns ErrBlocked if that could not start now.
func (a *App) Plan(ctx context.Context, options PlanOptions) error {
	if options.All && options.Node != "" {
		return UsageError("use --node or --all, not both")
	}
	if options.Overrides.WithoutAPI {
		return UsageError("a preview needs the API, and while that can be read --without-api changes nothing")
	}
	forecasts, err := a.forecast(ctx, options)
	if err != nil {
		return err
	}
	if options.All {
		err = printResult(a, forecasts, render.Plans)
	} else {
		err = printResult(a, forecasts[0], render.Plan)
	}
	if err != nil {
		return err
	}
	if slices.ContainsFunc(forecasts, func(f render.Forecast) bool { return !f.Safe }) {
		return ErrBlocked
	}
	return nil
}

// forecast returns one Forecast for each node that the options select, and at least one.
func (a *App) forecast(ctx context.Context, options PlanOptions) ([]render.Forecast, error) {
	cfg, client, err := a.connect()
	if err != nil {
		return nil, err
	}
	// With --node or --all this may be a laptop, which needs no boot ID.
	hostBootID, err := host.BootID(cfg.BootIDFile)
	if err != nil && options.forThisHost() {
		return nil, err
	}
	clusters, firing, err := readPlanInputs(ctx, cfg, client, options)
	if err != nil {
		return nil, err
	}

	// A Prometheus that hangs may have used up the time of the reads above.
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	read := func(step model.Step) model.Result { return client.DoReadOnly(ctx, step) }
	request := model.Request{Source: control.Source, Operation: options.Operation, Overrides: options.Overrides}
	var forecasts []render.Forecast
	for _, c := range clusters {
		snapshot := plan.Snapshot{Config: cfg.Rules(), BootID: c.Self.BootID, Cluster: c, Alerts: firing}
		notes := []string{remoteNote}
		if options.forThisHost() || hostBootID != "" && hostBootID == c.Self.BootID {
			// The rules refuse a Node whose boot ID is not the snapshot's.
			snapshot.BootID = hostBootID
			snapshot.Record, notes = readRecord(cfg.StateDir, c.Self.Name)
		}
		preview := plan.Preview(snapshot, request, model.Time{Wall: time.Now(), Up: host.Uptime()}, read)
		forecasts = append(forecasts, render.Forecast{Preview: preview, Notes: notes})
	}
	return forecasts, nil
}

// readPlanInputs reads the cluster and the firing alerts, both at once.
func readPlanInputs(ctx context.Context, cfg config.Config, client *cluster.Client, options PlanOptions) ([]model.Cluster, model.Alerts, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var firing model.Alerts
	var query sync.WaitGroup
	query.Go(func() { firing = alerts.Query(ctx, cfg.Holds.Prometheus) })
	clusters, err := readClusters(ctx, cfg, client, options)
	query.Wait()
	return clusters, firing, err
}

// readClusters returns the cluster as each selected node sees it.
func readClusters(ctx context.Context, cfg config.Config, client *cluster.Client, options PlanOptions) ([]model.Cluster, error) {
	node := options.Node
	if options.forThisHost() {
		name, err := localnode.Name(ctx, cfg, client)
		if err != nil {
			return nil, errors.New("cannot find this node's name: " + kube.Explain(err))
		}
		node = name
	}
	clusters := client.ReadOnce(ctx, node)
	switch first := clusters[0]; {
	case first.Self.UID != "":
		return clusters, nil
	case len(first.Unsynced) > 0:
		failed := first.Unsynced[0]
		return nil, fmt.Errorf("cannot read %s: %s; zedkube doctor checks access to the API", failed.Resource, failed.Err)
	case options.All:
		return nil, errors.New("the cluster has no Nodes")
	}
	return nil, fmt.Errorf("the cluster has no Node %q; name one with --node, or use --all", node)
}

// readRecord returns the local agent's record, with notes on what the preview cannot take from it.
func readRecord(stateDir, node string) (model.Record, []string) {
	notes := []string{}
	record, err := host.LoadRecord(stateDir)
	if err != nil {
		notes = append(notes, "the reboot limit is not checked: "+err.Error())
	}
	if record.Op != nil {
		notes = append(notes, fmt.Sprintf("a %s is already under way on %s, and is left out here; see zedkube status.", record.Op.Kind, node))
	}
	return record, notes
}
