// Package cluster reads Kubernetes, KubeVirt and the storage into a model.Cluster,
// and carries out the steps that change them.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/ceph"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/kubevirt"
	"github.com/zedkube/zedkube/internal/cluster/longhorn"
	"github.com/zedkube/zedkube/internal/cluster/order"
	"github.com/zedkube/zedkube/internal/cluster/portworx"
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
	ceph       *cache.Store[model.CephCluster]
	portworx   *cache.Store[model.PortworxNode]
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
	cephClusters, cephErr := ceph.New(connection)
	storageNodes, portworxErr := portworx.New(connection)
	lease, leaseErr := turn.New(connection, cfg.Turns.Namespace)
	orders, ordersErr := order.New(connection)
	if err := errors.Join(kubeErr, virtErr, storageErr, cephErr, portworxErr, leaseErr, ordersErr); err != nil {
		return nil, err
	}
	return &Client{
		cfg: cfg, kube: client, kubevirt: virt, longhorn: storage, ceph: cephClusters, portworx: storageNodes, lease: lease, orders: orders, connection: connection,
	}, nil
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

const stepTimeout = 20 * time.Second

// Do carries out a step on the cluster.
func (w *Watcher) Do(ctx context.Context, step model.Step) model.Result {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	switch action := step.Action.(type) {
	case model.PatchNode:
		return resultOf(w.kube.PatchNode(ctx, w.node, step.Version, action))
	case model.SetTurn:
		return resultOf(w.setTurn(ctx, step.Version, action))
	case model.CopyHistory:
		return resultOf(w.lease.CopyHistory(ctx, w.node, action))
	case model.CopyRecord:
		return resultOf(w.recordCopy.Set(ctx, step.Version, action))
	case model.RemovePod:
		return resultOf(w.kube.RemovePod(ctx, action))
	case model.MarkPod:
		return resultOf(w.kube.MarkPod(ctx, action))
	case model.CreatePod:
		return resultOf(w.kube.CreatePod(ctx, action))
	case model.Scale:
		return resultOf(w.kube.Scale(ctx, action))
	case model.Migrate:
		return resultOf(w.kubevirt.Migrate(ctx, w.node, action))
	case model.DeleteMigration:
		return resultOf(w.kubevirt.DeleteMigration(ctx, action))
	case model.SetRunStrategy:
		return resultOf(w.kubevirt.SetRunStrategy(ctx, step.Version, action))
	case model.DeleteVMI:
		return resultOf(w.kubevirt.DeleteVMI(ctx, action))
	case model.CreateVMI:
		return resultOf(w.kubevirt.CreateVMI(ctx, action))
	case model.CancelEvacuation:
		return resultOf(w.kubevirt.CancelEvacuation(ctx, w.node, action))
	case model.SetReplicas:
		return resultOf(w.longhorn.SetReplicas(ctx, step.Version, action))
	case model.EvictStorage:
		return resultOf(w.longhorn.EvictStorage(ctx, action))
	case model.SetOrderStatus:
		return resultOf(kube.IgnoreGone(w.orders.SetStatus(ctx, step.Version, action)))
	case model.RemoveReplica:
		return resultOf(w.longhorn.RemoveReplica(ctx, action))
	}
	return w.DoReadOnly(ctx, step)
}

// DoReadOnly carries out a step that only reads, and refuses any other. A preview uses it.
func (c *Client) DoReadOnly(ctx context.Context, step model.Step) model.Result {
	switch action := step.Action.(type) {
	case model.ReadScale:
		workload, err := c.kube.ReadScale(ctx, action.Workload)
		result := resultOf(err)
		result.Workload = workload
		return result
	case model.CountPods:
		owners, err := c.kube.CountPods(ctx, action.Namespace)
		result := resultOf(err)
		result.Owners = owners
		return result
	case model.ListSuccessors:
		successors, err := c.kube.ListSuccessors(ctx, action)
		result := resultOf(err)
		result.Successors = successors
		return result
	case model.ListNeighbours:
		neighbours, err := c.kube.ListNeighbours(ctx)
		result := resultOf(err)
		result.Neighbours = neighbours
		return result
	case model.ListSelections:
		selections, err := c.kube.ListSelections(ctx)
		result := resultOf(err)
		result.Selections = selections
		return result
	case model.ReadNode:
		node, err := c.kube.ReadNode(ctx, action.Name)
		result := resultOf(err)
		result.Node = node
		return result
	case model.DryRunCreatePod:
		return resultOf(c.kube.DryRunCreatePod(ctx, action))
	case model.DryRunCreateVMI:
		return resultOf(c.kubevirt.DryRunCreateVMI(ctx, action))
	}
	return resultOf(fmt.Errorf("the step %q is not a read of the cluster", step.Key()))
}

func (w *Watcher) setTurn(ctx context.Context, version string, action model.SetTurn) error {
	if action.IfDeleted {
		node, err := w.kube.ReadNode(ctx, action.Node)
		if err != nil || node.UID != "" {
			return err
		}
	}
	return w.lease.Set(ctx, version, action)
}

func resultOf(err error) model.Result {
	if err == nil {
		return model.Result{}
	}
	return model.Result{
		Err:          kube.Explain(err),
		Conflict:     apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err),
		Refused:      apierrors.IsTooManyRequests(err),
		Denied:       apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err),
		NotPermitted: kube.IsNotPermitted(err),
		NotFound:     apierrors.IsNotFound(err),
		Unreachable:  kube.IsUnreachable(err) && !errors.Is(err, longhorn.ErrREST),
	}
}
