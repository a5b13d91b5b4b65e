package kube

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zedkube/zedkube/internal/model"
)

// ReadAgents returns the agent of every Node, by name, with its whole report. It needs only the right to list Nodes.
func ReadAgents(ctx context.Context, connection *Connection) ([]model.Agent, error) {
	client, err := NewClient(connection)
	if err != nil {
		return nil, err
	}
	list, err := client.core.Nodes().List(ctx, metav1.ListOptions{})
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("cannot read nodes: %s (%s)", Explain(err), connection.Describe())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read nodes: %s", Explain(err))
	}
	now := cmp.Or(connection.ServerTime(), time.Now())
	var agents []model.Agent
	for i := range list.Items {
		node, _ := convertNode(&list.Items[i])
		agents = append(agents, node.Agent(now))
	}
	return agents, nil
}
