package kube

import (
	"context"
	"errors"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/gentype"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	storageclient "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Client reads and changes Kubernetes' own objects.
type Client struct {
	core    *coreclient.CoreV1Client
	apps    *appsclient.AppsV1Client
	network *networkingclient.NetworkingV1Client
	policy  *policyclient.PolicyV1Client
	storage *storageclient.StorageV1Client
	ownPod  model.Ref // zero unless the agent runs in a pod
}

// NewClient does no I/O.
func NewClient(c *Connection) (*Client, error) {
	core, coreErr := coreclient.NewForConfigAndClient(c.Config(), c.HTTP())
	apps, appsErr := appsclient.NewForConfigAndClient(c.Config(), c.HTTP())
	network, networkErr := networkingclient.NewForConfigAndClient(c.Config(), c.HTTP())
	policy, policyErr := policyclient.NewForConfigAndClient(c.Config(), c.HTTP())
	storage, storageErr := storageclient.NewForConfigAndClient(c.Config(), c.HTTP())
	ownPod := model.Ref{Namespace: os.Getenv("POD_NAMESPACE"), Name: os.Getenv("POD_NAME")}
	return &Client{core: core, apps: apps, network: network, policy: policy, storage: storage, ownPod: ownPod}, errors.Join(coreErr, appsErr, networkErr, policyErr, storageErr)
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

// OwnNodeAndPeers returns a store of what OwnNode and Nodes have together, so that a fresh read takes one call for both.
func (c *Client) OwnNodeAndPeers(name string) *cache.Store[Node] {
	convert := func(n *corev1.Node) (Node, bool) {
		if n.Name == name {
			return convertNode(n)
		}
		return convertPeer(n)
	}
	return cache.New("nodes", nodesWithoutRetries{c.core.RESTClient()}, convert, cache.Options{})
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
	return cache.New("volumeattachments.storage.k8s.io", c.storage.VolumeAttachments(), convertAttachment, cache.Options{Optional: true})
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

// Members returns a store of the Nodes that match the label selector.
func (c *Client) Members(selector string) *cache.Store[model.Node] {
	convert := func(n *corev1.Node) (model.Node, bool) {
		node, keep := convertPeer(n)
		return node.Node, keep
	}
	return cache.New("the members of a quorum or a plan", c.core.Nodes(), convert, cache.Options{LabelSelector: selector})
}

// nodesWithoutRetries lists and watches Nodes, and returns the first failure. The typed
// client obeys a Retry-After ten times, so a server that throttles would look like one that hangs.
type nodesWithoutRetries struct{ client rest.Interface }

func (n nodesWithoutRetries) request(options metav1.ListOptions) *rest.Request {
	return n.client.Get().UseProtobufAsDefault().Resource("nodes").SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).MaxRetries(0)
}

func (n nodesWithoutRetries) List(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	list := &corev1.NodeList{}
	err := n.request(options).Do(ctx).Into(list)
	return list, err
}

func (n nodesWithoutRetries) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return n.request(options).Watch(ctx)
}

// Recorder returns a function that sends Events in the background until ctx
// ends. The client library merges repeats and drops floods.
func (c *Client) Recorder(ctx context.Context) func(model.Event) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: c.core.Events(metav1.NamespaceAll)})
	recorder := broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "zedkube"}) // a reference needs no types
	return func(e model.Event) {
		if e.Name == "" {
			return
		}
		object := &corev1.ObjectReference{APIVersion: "v1", Kind: string(e.Kind), Namespace: e.Namespace, Name: e.Name, UID: types.UID(e.UID)}
		if e.Kind == ds.KindVM {
			object.APIVersion = "kubevirt.io/v1"
		}
		severity := corev1.EventTypeNormal
		if e.Warning {
			severity = corev1.EventTypeWarning
		}
		recorder.Event(object, severity, e.Reason, phrase.Line(e.Message))
	}
}

// object is an API object with a name.
type object interface {
	runtime.Object
	metav1.Object
}

// NewCustomClient is for a custom resource whose Go types are zedkube's own, and so have no generated client.
// It covers all namespaces, and does no I/O.
func NewCustomClient[O object, L runtime.Object](c *Connection, kind schema.GroupVersionKind, plural string, newObject func() O, newList func() L) (*gentype.ClientWithList[O, L], error) {
	version := kind.GroupVersion()
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(kind, newObject())
	scheme.AddKnownTypeWithName(version.WithKind(kind.Kind+"List"), newList())
	metav1.AddToGroupVersion(scheme, version) // the options of requests, and the Status of a refusal
	config := c.Config()
	config.APIPath = "/apis"
	config.GroupVersion = &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, c.HTTP())
	return gentype.NewClientWithList(plural, client, runtime.NewParameterCodec(scheme), metav1.NamespaceAll, newObject, newList), err
}

// crdWatchTimeout bounds how long a connection that has died can hide a new CRD.
const crdWatchTimeout = 5 * time.Minute

// AwaitCRD returns nil once the CustomResourceDefinition exists, and an error if its watch ends first.
func AwaitCRD(ctx context.Context, c *Connection, name string) error {
	client, err := metadata.NewForConfigAndClient(c.Config(), c.HTTP())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, crdWatchTimeout)
	defer cancel()
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	// Without a version, the server may first wait for its watch cache to catch up with etcd, and give up on a quiet resource.
	const anyVersion = "0"
	stream, err := client.Resource(crds).Watch(ctx, metav1.ListOptions{FieldSelector: Named(name).FieldSelector, ResourceVersion: anyVersion})
	if err != nil {
		return err
	}
	defer stream.Stop()
	if event := <-stream.ResultChan(); event.Type != watch.Added {
		return errors.New("the watch has ended")
	}
	return nil
}
