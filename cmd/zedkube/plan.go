package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli/doctor"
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
	"requests cannot be seen. This machine's configuration, or the defaults, stand in. Run zedkube plan on that node to be sure."

func newPlan(o *options) *cobra.Command {
	request := model.Request{Source: control.Source, Operation: ds.Reboot}
	var node string
	var all bool
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what a reboot would do, and what would block it",
		Long: `Show whether a node could go now, what would migrate, stop and be evicted, and each
blocker with what would clear it. It changes nothing, and needs no running agent.
It exits with 0 if the operation could start now, and with 3 if not.`,
		Example: `  zedkube plan
  zedkube plan --operation shutdown --stop-vms
  zedkube plan --all --kubeconfig site7.yaml`,
		Args: noNode("for another node, use --node"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if all && node != "" {
				return usagef("use --node or --all, not both")
			}
			forecasts, err := foresee(cmd.Context(), o, request, node, all)
			switch {
			case err != nil:
			case all:
				err = show(cmd, o, forecasts, render.Plans)
			default:
				err = show(cmd, o, forecasts[0], render.Plan)
			}
			if err == nil && slices.ContainsFunc(forecasts, func(f render.Forecast) bool { return !f.Safe }) {
				return exitBlocked
			}
			return err
		},
	}
	operations := []string{string(ds.Reboot), string(ds.Shutdown), string(ds.Drain)}
	cmd.Flags().Func("operation", "the `OPERATION` to preview: reboot (the default), shutdown or drain", func(name string) error {
		if !slices.Contains(operations, name) {
			return errors.New("use reboot, shutdown or drain")
		}
		request.Operation = ds.Operation(name)
		return nil
	})
	complete(cmd, "operation", operations...)
	cmd.Flags().StringVar(&node, "node", "", "preview the node of this `NAME`, instead of this machine")
	cmd.Flags().BoolVar(&all, "all", false, "preview each node, as if it were the only one to ask")
	addOverrides(cmd, &request.Overrides)
	o.addKubeconfig(cmd)
	o.addOutput(cmd)
	return cmd
}

func foresee(ctx context.Context, o *options, request model.Request, node string, all bool) (forecasts []render.Forecast, err error) {
	cfg, view, err := o.connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var firing model.Alerts
	var query sync.WaitGroup
	query.Go(func() { firing = alerts.Query(ctx, cfg.Holds.Prometheus) })
	self, clusters, err := readClusters(ctx, cfg, view, node, all)
	if query.Wait(); err != nil {
		return nil, err
	}
	for _, c := range clusters {
		snapshot := plan.Snapshot{Config: cfg.Rules(), BootID: c.Self.BootID, Cluster: c, Alerts: firing}
		notes := []string{remoteNote}
		if c.Self.Name == self {
			notes = addLocal(cfg, &snapshot)
		}
		preview := plan.Foresee(snapshot, request, model.Time{Wall: time.Now(), Up: host.Uptime()}, nil)
		forecasts = append(forecasts, render.Forecast{Preview: preview, Notes: notes})
	}
	return forecasts, nil
}

// readClusters returns this machine's name, and at least one node's picture of the cluster.
func readClusters(ctx context.Context, cfg config.Config, view *cluster.Client, node string, all bool) (string, []model.Cluster, error) {
	self, err := doctor.NodeName(ctx, cfg, view)
	if node == "" && !all {
		if node = self; err != nil {
			return "", nil, errors.New("cannot find this node's name: " + kube.Explain(err))
		}
	}
	clusters := view.ReadOnce(ctx, node)
	switch c := clusters[0]; {
	case c.Self.UID != "":
	case len(c.Unsynced) > 0:
		return "", nil, fmt.Errorf("cannot read %s: %s; zedkube doctor checks access to the API", c.Unsynced[0].Resource, c.Unsynced[0].Err)
	case all:
		return "", nil, errors.New("the cluster has no Nodes")
	default:
		return "", nil, fmt.Errorf("the cluster has no Node %q; name one with --node, or use --all", node)
	}
	return self, clusters, nil
}

// addLocal adds what only the node itself knows, and returns notes on it.
func addLocal(cfg config.Config, snapshot *plan.Snapshot) []string {
	notes := []string{}
	if id, err := host.BootID(cfg.BootIDFile); err == nil { // else the kubelet's will do
		snapshot.BootID = id
	}
	record, err := host.LoadRecord(cfg.StateDir)
	if snapshot.Record = record; err != nil {
		notes = append(notes, "the reboot limit is not checked: "+err.Error())
	}
	if record.Op != nil {
		notes = append(notes, fmt.Sprintf("a %s is already under way on %s, and is left out here; see zedkube status.", record.Op.Kind, snapshot.Cluster.Self.Name))
	}
	return notes
}
