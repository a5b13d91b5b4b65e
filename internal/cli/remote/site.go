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
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
)

// RequestTimeout bounds each exchange with the API server.
const RequestTimeout = 20 * time.Second

// Site is one cluster's API, as an operator uses it.
type Site struct {
	// Config is this host's. After ReadNodes, it has the agents' keys under turns.
	Config     config.Config
	Connection *kube.Connection
	// Agents are those of every Node, and Chosen those that the command is for, as ReadNodes has found them.
	Agents, Chosen Agents

	choose Chooser
	kube   *kube.Client
	orders *order.Orders
}

// Chooser picks the nodes that a command is for.
type Chooser func([]model.Node) ([]model.Node, error)

// NewSite sends no request. An empty context stands for the kubeconfig's current one.
func NewSite(cfg config.Config, context string, choose Chooser) (*Site, error) {
	connection, err := kube.NewContextConnection(cfg.Kubeconfig, context)
	if err != nil {
		return nil, err
	}
	client, kubeErr := kube.NewClient(connection)
	orders, ordersErr := order.New(connection)
	return &Site{Config: cfg, Connection: connection, choose: choose, kube: client, orders: orders}, errors.Join(kubeErr, ordersErr)
}

// ReadNodes fills in Agents and Chosen.
func (s *Site) ReadNodes(ctx context.Context) error {
	agents, err := s.readAgents(ctx)
	if err != nil {
		return err
	}
	nodes, err := s.choose(agents.Nodes())
	if err != nil {
		return err
	}
	s.Agents = agents
	s.Chosen = nil
	for _, node := range nodes {
		agent, _ := agents.On(node.Name)
		s.Chosen = append(s.Chosen, agent)
	}
	s.Config = withAgentsTurns(s.Config, slices.Concat(s.Chosen, s.Agents))
	return nil
}

// Server is the API server's address.
func (s *Site) Server() string {
	server, _ := s.Connection.Server() // ReadNodes reports a kubeconfig that cannot be used
	return server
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

func (s *Site) readAgents(ctx context.Context) (Agents, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return agentreport.Read(ctx, s.Connection)
}

// Annotate sets an annotation of a Node, or with an empty value removes it.
func (s *Site) Annotate(ctx context.Context, node, key, value string) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	if err := s.kube.PatchNode(ctx, node, "", model.PatchNode{Annotations: map[string]string{key: value}}); err != nil {
		return fmt.Errorf("cannot change %s on %s: %s", key, node, kube.Explain(err))
	}
	return nil
}

// Lease reads the turns and the halts.
func (s *Site) Lease(ctx context.Context) (model.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	lease, err := turn.New(s.Connection, s.Config.Turns.Namespace)
	if err != nil {
		return model.Lease{}, err
	}
	snapshot := cache.List(ctx, lease.Store)
	if err := snapshot.State(lease.Store).Err; err != nil {
		return model.Lease{}, fmt.Errorf("cannot read %s: %s", lease.Store.Name(), kube.Explain(err))
	}
	return lease.State(snapshot), nil
}

// RemoveHalts removes the halts that the operator has been shown. One that has come since stays.
func (s *Site) RemoveHalts(ctx context.Context, shown []model.Halt) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	client, err := turn.New(s.Connection, s.Config.Turns.Namespace)
	if err != nil {
		return err
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := s.Lease(ctx)
		if err != nil {
			return err
		}
		return client.RemoveHalts(ctx, lease, shown)
	})
	if err != nil {
		return fmt.Errorf("cannot lift the halt: %s", kube.Explain(err))
	}
	return nil
}

// AgentsAndOrders reads the Nodes afresh, and then the orders.
func (s *Site) AgentsAndOrders(ctx context.Context) (Agents, []model.Order, error) {
	agents, err := s.readAgents(ctx)
	if err != nil {
		return nil, nil, err
	}
	orders, err := s.Orders(ctx)
	return agents, orders, err
}

// Turns reads the Nodes afresh, and then the Lease. Unlike ReadNodes, it does not mind if a chosen Node is gone.
func (s *Site) Turns(ctx context.Context) (Agents, model.Lease, error) {
	agents, err := s.readAgents(ctx)
	if err != nil {
		return nil, model.Lease{}, err
	}
	lease, err := s.Lease(ctx)
	return agents, lease, err
}
