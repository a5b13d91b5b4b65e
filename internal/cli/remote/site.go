// Package remote runs a site through its API server, for the commands that need no
// agent on this host. It reads and writes, and leaves printing to package cli.
package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/retry"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/order"
	"github.com/zedkube/zedkube/internal/cluster/turn"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
)

// requestTimeout bounds each exchange with the API server.
const requestTimeout = 20 * time.Second

// Site is one cluster's API, as an operator uses it.
type Site struct {
	connection *kube.Connection
	kube       *kube.Client
	orders     *order.Orders
	lease      *turn.Lease
}

// NewSite does no I/O.
func NewSite(connection *kube.Connection, turnsNamespace string) (*Site, error) {
	client, kubeErr := kube.NewClient(connection)
	orders, ordersErr := order.New(connection)
	lease, leaseErr := turn.New(connection, turnsNamespace)
	return &Site{connection: connection, kube: client, orders: orders, lease: lease}, errors.Join(kubeErr, ordersErr, leaseErr)
}

// Agents are a site's Nodes with what their agents report, by name.
type Agents []agentreport.Agent

// Nodes returns the Nodes alone.
func (all Agents) Nodes() (nodes []model.Node) {
	for _, agent := range all {
		nodes = append(nodes, agent.Node)
	}
	return nodes
}

// On returns the agent of that Node.
func (all Agents) On(node string) (agent agentreport.Agent, found bool) {
	i := slices.IndexFunc(all, func(a agentreport.Agent) bool { return a.Node.Name == node })
	if i < 0 {
		return agentreport.Agent{}, false
	}
	return all[i], true
}

// ReadAgents lists every Node.
func ReadAgents(ctx context.Context, connection *kube.Connection) (Agents, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return agentreport.Read(ctx, connection)
}

// Annotate sets an annotation of a Node, or with an empty value removes it.
func (s *Site) Annotate(ctx context.Context, node, key, value string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := s.kube.PatchNode(ctx, node, "", model.PatchNode{Annotations: map[string]string{key: value}}); err != nil {
		return fmt.Errorf("cannot change %s on %s: %s", key, node, kube.Explain(err))
	}
	return nil
}

// Lease reads the turns and the halts.
func (s *Site) Lease(ctx context.Context) (model.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	snapshot := cache.List(ctx, s.lease.Store)
	if err := snapshot.State(s.lease.Store).Err; err != nil {
		return model.Lease{}, fmt.Errorf("cannot read %s: %s", s.lease.Store.Name(), kube.Explain(err))
	}
	return s.lease.State(snapshot), nil
}

// RemoveHalts removes the halts that the operator has been shown. It fails if one of their nodes has a new one.
func (s *Site) RemoveHalts(ctx context.Context, shown []model.Halt) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var nodes []string
	for _, halt := range shown {
		nodes = append(nodes, halt.Node)
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := s.Lease(ctx)
		if err != nil {
			return err
		}
		for _, halt := range lease.Halts {
			if slices.Contains(nodes, halt.Node) && !slices.Contains(shown, halt) {
				return fmt.Errorf("%s has just failed again: %s", halt.Node, halt.Message)
			}
		}
		return s.lease.RemoveHalts(ctx, lease.ResourceVersion, nodes)
	})
	if err != nil {
		return fmt.Errorf("cannot lift the halt: %s", kube.Explain(err))
	}
	return nil
}

// Turns reads the Nodes, and then the Lease.
func (s *Site) Turns(ctx context.Context) (Agents, model.Lease, error) {
	agents, err := ReadAgents(ctx, s.connection)
	if err != nil {
		return nil, model.Lease{}, err
	}
	lease, err := s.Lease(ctx)
	return agents, lease, err
}
