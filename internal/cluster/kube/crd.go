package kube

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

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
