// Package cluster reads Kubernetes, KubeVirt and Longhorn into a model.Cluster,
// and carries out the steps that change them.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/kubevirt"
	"github.com/zedkube/zedkube/internal/cluster/longhorn"
	"github.com/zedkube/zedkube/internal/cluster/order"
	"github.com/zedkube/zedkube/internal/cluster/turn"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

// Client holds the clients for one cluster.
type Client struct {
	cfg        config.Config
	kube       *kube.Client
	kubevirt   *kubevirt.KubeVirt
	longhorn   *longhorn.Longhorn
	lease      *turn.Lease
	orders     *order.Orders
	connection *kube.Connection
}

// New does no I/O: the API server may be down when the agent starts.
func New(cfg config.Config) (*Client, error) {
	return NewWithConnection(cfg, kube.NewConnection(cfg.Kubeconfig))
}

// NewWithConnection is New for a command, which chooses its own connection.
func NewWithConnection(cfg config.Config, connection *kube.Connection) (*Client, error) {
	client, kubeErr := kube.NewClient(connection)
	virt, virtErr := kubevirt.New(connection)
	storage, storageErr := longhorn.New(connection, cfg.Storage.LonghornURL)
	lease, leaseErr := turn.New(connection, cfg.Turns.Namespace)
	orders, ordersErr := order.New(connection)
	if err := errors.Join(kubeErr, virtErr, storageErr, leaseErr, ordersErr); err != nil {
		return nil, err
	}
	return &Client{cfg: cfg, kube: client, kubevirt: virt, longhorn: storage, lease: lease, orders: orders, connection: connection}, nil
}

// Quiet stops the client library's own log, which is global to the process. Its
// failures reach the status and the agent's log through Cluster.Unsynced.
func Quiet() { klog.SetLogger(logr.Discard()) }

// GivenName is the node's name if the configuration or the environment says it.
func (c *Client) GivenName() string { return cmp.Or(c.cfg.Node, os.Getenv("NODE_NAME")) }

// NodeName says which Node this host is. It asks the API only about a device UUID.
func (c *Client) NodeName(ctx context.Context, deviceUUID string) (string, error) {
	if name := c.GivenName(); name != "" {
		return name, nil
	}
	if deviceUUID != "" {
		if name, err := c.kube.NodeOfDevice(ctx, deviceUUID); name != "" || err != nil {
			return name, err
		}
	}
	name, err := os.Hostname()
	return strings.ToLower(name), err // as the kubelet does
}

// Recorder returns a function that sends Events until ctx ends.
func (c *Client) Recorder(ctx context.Context) func(model.Event) { return c.kube.Recorder(ctx) }
