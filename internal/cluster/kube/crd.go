package kube

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
)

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
