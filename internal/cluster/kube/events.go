package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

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
		recorder.Event(object, severity, e.Reason, plain.Line(e.Message))
	}
}
