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
	// namespace is the Lease's, unless the agents report another.
	namespace string
}

// NewSite does no I/O.
func NewSite(connection *kube.Connection, turnsNamespace string) (*Site, error) {
	client, kubeErr := kube.NewClient(connection)
	orders, ordersErr := order.New(connection)
	return &Site{connection: connection, kube: client, orders: orders, namespace: turnsNamespace}, errors.Join(kubeErr, ordersErr)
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

// Agents lists every Node.
func (s *Site) Agents(ctx context.Context) (Agents, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return agentreport.Read(ctx, s.connection)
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

// lease finds the Lease where the agents keep it, which a laptop's configuration need not say.
func (s *Site) lease(agents Agents) (*turn.Lease, error) {
	for _, agent := range agents {
		if agent.Report != nil && agent.Report.Config != nil {
			return turn.New(s.connection, agent.Report.Config.Turns.Namespace)
		}
	}
	return turn.New(s.connection, s.namespace)
}

// Lease reads the turns and the halts.
func (s *Site) Lease(ctx context.Context, agents Agents) (model.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lease, err := s.lease(agents)
	if err != nil {
		return model.Lease{}, err
	}
	snapshot := cache.List(ctx, lease.Store)
	if err := snapshot.State(lease.Store).Err; err != nil {
		return model.Lease{}, fmt.Errorf("cannot read %s: %s", lease.Store.Name(), kube.Explain(err))
	}
	return lease.State(snapshot), nil
}

// RemoveHalts removes the halts that the operator has been shown. It fails if one of their nodes has a new one.
func (s *Site) RemoveHalts(ctx context.Context, agents Agents, shown []model.Halt) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, err := s.lease(agents)
	if err != nil {
		return err
	}
	var nodes []string
	for _, halt := range shown {
		nodes = append(nodes, halt.Node)
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := s.Lease(ctx, agents)
		if err != nil {
			return err
		}
		for _, halt := range lease.Halts {
			if slices.Contains(nodes, halt.Node) && !slices.Contains(shown, halt) {
				return fmt.Errorf("%s has just failed again: %s", halt.Node, halt.Message)
			}
		}
		return client.RemoveHalts(ctx, lease.ResourceVersion, nodes)
	})
	if err != nil {
		return fmt.Errorf("cannot lift the halt: %s", kube.Explain(err))
	}
	return nil
}

// Turns reads the Nodes, and then the Lease.
func (s *Site) Turns(ctx context.Context) (Agents, model.Lease, error) {
	agents, err := s.Agents(ctx)
	if err != nil {
		return nil, model.Lease{}, err
	}
	lease, err := s.Lease(ctx, agents)
	return agents, lease, err
}
