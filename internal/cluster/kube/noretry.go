package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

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
