package kube

import (
	"context"
	"errors"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	storageclient "k8s.io/client-go/kubernetes/typed/storage/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
)

// Client reads and changes Kubernetes' own objects.
type Client struct {
	core    *coreclient.CoreV1Client
	apps    *appsclient.AppsV1Client
	policy  *policyclient.PolicyV1Client
	storage *storageclient.StorageV1Client
	ownPod  model.Ref // zero unless the agent runs in a pod
}

// NewClient does no I/O.
func NewClient(c *Connection) (*Client, error) {
	core, coreErr := coreclient.NewForConfigAndClient(c.Config(), c.HTTP())
	apps, appsErr := appsclient.NewForConfigAndClient(c.Config(), c.HTTP())
	policy, policyErr := policyclient.NewForConfigAndClient(c.Config(), c.HTTP())
	storage, storageErr := storageclient.NewForConfigAndClient(c.Config(), c.HTTP())
	ownPod := model.Ref{Namespace: os.Getenv("POD_NAMESPACE"), Name: os.Getenv("POD_NAME")}
	return &Client{core: core, apps: apps, policy: policy, storage: storage, ownPod: ownPod}, errors.Join(coreErr, appsErr, policyErr, storageErr)
}

// Named selects the one object of that name.
func Named(name string) cache.Options {
	return cache.Options{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
}

func onNode(node string) cache.Options {
	if node == "" {
		return cache.Options{}
	}
	return cache.Options{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()}
}

// OwnNode returns a store of one Node. Its errors say whether the API is reachable.
func (c *Client) OwnNode(name string) *cache.Store[Node] {
	return cache.New("this node", nodesWithoutRetries{c.core.RESTClient()}, convertNode, Named(name))
}

// Nodes returns a store of all Nodes, without their heartbeats.
func (c *Client) Nodes() *cache.Store[Node] {
	return cache.New("nodes", c.core.Nodes(), convertPeer, cache.Options{})
}

// Pods returns a store of the unfinished pods of a node, or with an empty name of all.
func (c *Client) Pods(node string) *cache.Store[Pod] {
	return cache.New("pods", c.core.Pods(metav1.NamespaceAll), c.convertPod, onNode(node))
}

// Budgets returns a store of all PodDisruptionBudgets.
func (c *Client) Budgets() *cache.Store[model.Budget] {
	return cache.New("poddisruptionbudgets", c.policy.PodDisruptionBudgets(metav1.NamespaceAll), convertBudget, cache.Options{})
}

// Claims returns a store of all PersistentVolumeClaims.
func (c *Client) Claims() *cache.Store[Claim] {
	return cache.New("persistentvolumeclaims", c.core.PersistentVolumeClaims(metav1.NamespaceAll), convertClaim, cache.Options{})
}

// Attachments returns a store of the VolumeAttachments of all CSI drivers but Longhorn.
func (c *Client) Attachments() *cache.Store[Attachment] {
	return cache.New("volumeattachments.storage.k8s.io", c.storage.VolumeAttachments(), convertAttachment, cache.Options{})
}

// UnscheduledTargets returns a store of the migrations' target pods that fit no node.
func (c *Client) UnscheduledTargets() *cache.Store[UnscheduledTarget] {
	options := cache.Options{FieldSelector: "spec.nodeName=", LabelSelector: migrationLabel, FromWatchCache: true}
	return cache.New("the target pods of migrations", c.core.Pods(metav1.NamespaceAll), convertUnscheduledTarget, options)
}

// NodeOfDevice returns the Node labelled with EVE's device UUID, or "" if there is none.
func (c *Client) NodeOfDevice(ctx context.Context, uuid string) (string, error) {
	selector, invalid := labels.ValidatedSelectorFromSet(labels.Set{"node-uuid": uuid})
	if invalid != nil {
		return "", nil //nolint:nilerr // no Node can carry a value that is not a label
	}
	nodes, err := c.core.Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil || len(nodes.Items) == 0 {
		return "", err
	}
	return nodes.Items[0].Name, nil
}
