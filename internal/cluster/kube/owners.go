package kube

import (
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Owners holds the stores of all Deployments, StatefulSets and DaemonSets.
type Owners struct {
	deployments, statefulSets *cache.Store[model.OwnerState]
	daemonSets                *cache.Store[daemonSet]
}

// Owners returns those stores.
func (c *Client) Owners() Owners {
	return Owners{
		deployments:  cache.New("deployments", c.apps.Deployments(metav1.NamespaceAll), convertDeployment, cache.Options{}),
		statefulSets: cache.New("statefulsets", c.apps.StatefulSets(metav1.NamespaceAll), convertStatefulSet, cache.Options{}),
		daemonSets:   cache.New("daemonsets", c.apps.DaemonSets(metav1.NamespaceAll), convertDaemonSet, cache.Options{}),
	}
}

func convertDeployment(d *appsv1.Deployment) (model.OwnerState, bool) {
	owner := model.Owner{Kind: ds.KindDeployment, Ref: RefOf(d)}
	return model.OwnerState{
		Owner: owner, Ready: int(d.Status.ReadyReplicas), Wanted: int(ptr.Deref(d.Spec.Replicas, 1)), Selector: metav1.FormatLabelSelector(d.Spec.Selector),
		Surges: surges(d), MinReady: time.Duration(d.Spec.MinReadySeconds) * time.Second, RefusesReplacement: refusesReplacement(d),
	}, d.DeletionTimestamp == nil
}

func convertStatefulSet(s *appsv1.StatefulSet) (model.OwnerState, bool) {
	owner := model.Owner{Kind: ds.KindStatefulSet, Ref: RefOf(s)}
	return model.OwnerState{Owner: owner, Ready: int(s.Status.ReadyReplicas), Wanted: int(ptr.Deref(s.Spec.Replicas, 1))}, s.DeletionTimestamp == nil
}

// Resources lists what States reads.
func (o Owners) Resources() []cache.Resource {
	return []cache.Resource{o.deployments, o.statefulSets, o.daemonSets}
}

// States leaves out the DaemonSets that want no pod on that node.
func (o Owners) States(snapshot cache.Snapshot, node Node) []model.OwnerState {
	states := slices.Concat(o.deployments.Items(snapshot), o.statefulSets.Items(snapshot))
	for _, set := range o.daemonSets.Items(snapshot) {
		if set.placement.Selects(node) { // a taint may only be passing, as a network plugin's is
			states = append(states, model.OwnerState{Owner: model.Owner{Kind: ds.KindDaemonSet, Ref: set.ref}, Wanted: 1})
		}
	}
	return states
}

// ownerOf needs no ReplicaSets: a Deployment names its own after itself and the hash in their pods' label.
func ownerOf(p *corev1.Pod) model.Owner {
	controller := metav1.GetControllerOfNoCopy(p)
	if controller == nil {
		return model.Owner{}
	}
	owner := model.Owner{Kind: ds.Kind(controller.Kind), Ref: model.Ref{Namespace: p.Namespace, Name: controller.Name}}
	kind := schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind).GroupKind()
	deployment, hasHash := strings.CutSuffix(controller.Name, "-"+p.Labels[model.HashLabel])
	switch {
	case kind.Group == appsv1.GroupName && kind.Kind == "ReplicaSet" && hasHash:
		owner.Kind, owner.Name = ds.KindDeployment, deployment
	case kind.Group != appsv1.GroupName && !slices.Contains([]string{"", "batch"}, kind.Group): // its kind may have the name of a built-in one
		owner.Kind = ds.Kind(kind.String())
	}
	return owner
}

// CountPods counts the pods of each owner in the namespace. Wanted is how many exist.
func (c *Client) CountPods(ctx context.Context, namespace string) (map[model.Owner]model.OwnerState, error) {
	pods, err := c.core.Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: unfinishedPods})
	if err != nil {
		return nil, err
	}
	states := map[model.Owner]model.OwnerState{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if pod.DeletionTimestamp != nil {
			continue
		}
		state := states[ownerOf(pod)]
		state.Wanted++
		if podReady(pod) {
			state.Ready++
		}
		states[ownerOf(pod)] = state
	}
	return states, nil
}
