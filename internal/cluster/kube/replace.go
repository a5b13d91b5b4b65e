package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Where Argo CD tracks by label, it would prune a pod that has the application's label and no owner.
// Each annotation is a list, to which the agent appends its option even if that is there, so that the last one is always its own.
const (
	argoCompare, ignoreExtraneous = "argocd.argoproj.io/compare-options", "IgnoreExtraneous"
	argoSync, noPruning           = "argocd.argoproj.io/sync-options", "Prune=false"
)

func withOption(list, option string) string {
	if list == "" {
		return option
	}
	return list + "," + option
}

func withoutOption(list, option string) string {
	if list == option {
		return ""
	}
	return strings.TrimSuffix(list, ","+option)
}

// surges reports whether the Deployment's own rolling update starts a pod beyond its replicas.
func surges(d *appsv1.Deployment) bool {
	rolling := d.Spec.Strategy.RollingUpdate
	if rolling == nil {
		return false
	}
	surge, err := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, 1, true) // a percentage is rounded up
	return err == nil && surge > 0
}

func refusesReplacement(object metav1.Object) bool {
	return strings.EqualFold(object.GetAnnotations()[model.ReplaceFirstAnnotation], "false")
}

// splitReplicaSet returns the parts of the name that a Deployment gives its ReplicaSet, or nothing for another name.
func splitReplicaSet(name string) (deployment, hash string) {
	if i := strings.LastIndex(name, "-"); i > 0 {
		return name[:i], name[i+1:]
	}
	return "", ""
}

func isReleased(p *corev1.Pod) bool {
	_, hash := splitReplicaSet(p.Annotations[model.ReplacedAnnotation])
	return hash != "" && p.Labels[model.HashLabel] == ""
}

// readReplacement keeps a pod with its Deployment while no ReplicaSet owns it.
func readReplacement(p *corev1.Pod, pod *model.Pod) {
	pod.RefusesReplacement = refusesReplacement(p)
	pod.Argo = model.ArgoOptions{Compare: p.Annotations[argoCompare], Sync: p.Annotations[argoSync]}
	marked := p.Annotations[model.ReplacedAnnotation]
	switch deployment, hash := splitReplicaSet(marked); {
	case hash != "":
		pod.Owner = model.Owner{Kind: ds.KindDeployment, Ref: model.Ref{Namespace: p.Namespace, Name: deployment}}
		pod.ReplicaSet, pod.Replacement = marked, model.TakenBack
		pod.Argo = model.ArgoOptions{Compare: withoutOption(pod.Argo.Compare, ignoreExtraneous), Sync: withoutOption(pod.Argo.Sync, noPruning)}
		if isReleased(p) {
			pod.Replacement = model.Released
		}
	case pod.Owner.Kind == ds.KindDeployment:
		pod.ReplicaSet = pod.Owner.Name + "-" + p.Labels[model.HashLabel]
		pod.HostPorts, pod.AntiAffinity = hostPortsOf(p), antiAffinityOf(p)
	}
}

// hostPortsOf covers a pod on the host's network too, since the API server makes each of its ports a host port.
func hostPortsOf(p *corev1.Pod) (ports []model.HostPort) {
	sidecars := slices.DeleteFunc(slices.Clone(p.Spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	for _, container := range append(sidecars, p.Spec.Containers...) {
		for _, port := range container.Ports {
			if port.HostIP == "0.0.0.0" {
				port.HostIP = ""
			}
			if port.HostPort > 0 {
				ports = append(ports, model.HostPort{IP: port.HostIP, Protocol: string(port.Protocol), Port: int(port.HostPort)})
			}
		}
	}
	return ports
}

// antiAffinityOf needs no matchLabelKeys, which the API server has merged into a pod's selectors.
func antiAffinityOf(p *corev1.Pod) (terms []model.AntiAffinity) {
	if p.Spec.Affinity == nil || p.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	for _, term := range p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		pods := podSelector(term.LabelSelector, p.Namespace, term.NamespaceSelector)
		if term.NamespaceSelector == nil && len(term.Namespaces) > 0 {
			pods.Namespaces = term.Namespaces
		}
		terms = append(terms, model.AntiAffinity{PodSelector: pods, TopologyKey: term.TopologyKey})
	}
	return terms
}

func podSelector(pods *metav1.LabelSelector, ownNamespace string, namespaces *metav1.LabelSelector) model.PodSelector {
	if namespaces != nil {
		return model.PodSelector{Selector: selectorOf(pods)}
	}
	return model.PodSelector{Selector: selectorOf(pods), Namespaces: []string{ownNamespace}}
}

// ListNeighbours leaves out the pods that are ending, since those are about to make room.
func (c *Client) ListNeighbours(ctx context.Context) ([]model.Neighbour, error) {
	convert := func(p *corev1.Pod) (model.Neighbour, bool) {
		return model.Neighbour{
			Node: p.Spec.NodeName, Namespace: p.Namespace, Labels: p.Labels, HostPorts: hostPortsOf(p), AntiAffinity: antiAffinityOf(p),
		}, p.DeletionTimestamp == nil
	}
	pods := cache.New("the pods of all nodes", c.core.Pods(metav1.NamespaceAll), convert, cache.Options{FieldSelector: unfinishedPods})
	snapshot := cache.List(ctx, pods)
	return pods.Items(snapshot), snapshot.State(pods).Err
}

// ListSelections reads every namespace, since a NetworkPolicy may admit the pods of another.
func (c *Client) ListSelections(ctx context.Context) ([]model.Selection, error) {
	services := cache.New("services", c.core.Services(metav1.NamespaceAll), convertService, cache.Options{})
	policies := cache.New("networkpolicies", c.network.NetworkPolicies(metav1.NamespaceAll), convertNetworkPolicy, cache.Options{})
	snapshot := cache.List(ctx, services, policies)
	return append(services.Items(snapshot), slices.Concat(policies.Items(snapshot)...)...), cmp.Or(snapshot.State(services).Err, snapshot.State(policies).Err)
}

func convertService(s *corev1.Service) (model.Selection, bool) {
	pods := podSelector(&metav1.LabelSelector{MatchLabels: s.Spec.Selector}, s.Namespace, nil)
	return model.Selection{Kind: "Service", Ref: RefOf(s), PodSelector: pods}, namesHash(pods)
}

// convertNetworkPolicy covers the pods that the policy protects, and those that it admits or lets them reach.
func convertNetworkPolicy(n *networkingv1.NetworkPolicy) (selections []model.Selection, _ bool) {
	peers := []networkingv1.NetworkPolicyPeer{{PodSelector: &n.Spec.PodSelector}}
	for _, rule := range n.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range n.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	for _, peer := range peers {
		if pods := podSelector(peer.PodSelector, n.Namespace, peer.NamespaceSelector); namesHash(pods) {
			selections = append(selections, model.Selection{Kind: "NetworkPolicy", Ref: RefOf(n), PodSelector: pods})
		}
	}
	return selections, len(selections) > 0
}

func namesHash(pods model.PodSelector) bool {
	requirements, _ := pods.Selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() == model.HashLabel })
}

// ExcludesSuccessor reports whether a successor on another node could not mount one of the pod's claims yet. It gets ephemeral ones of its own.
func (p Pod) ExcludesSuccessor(claims []Claim) bool {
	return slices.ContainsFunc(p.Claims, func(ref model.Ref) bool {
		return !slices.ContainsFunc(claims, func(c Claim) bool { return c.Ref == ref && (c.Shared || c.Ephemeral) })
	})
}

// MarkPod writes through the pod's status. That takes labels and annotations too, but the right to it cannot change an image.
func (c *Client) MarkPod(ctx context.Context, s model.MarkPod) error {
	patch := Patch[struct{}]{Metadata: marksOf(s)}
	_, err := c.core.Pods(s.Namespace).Patch(ctx, s.Name, types.MergePatchType, patch.Bytes(), metav1.PatchOptions{}, "status")
	return IgnoreGone(err)
}

func marksOf(s model.MarkPod) PatchMeta {
	annotations := map[string]string{
		model.ReplacedAnnotation: s.ReplicaSet, argoCompare: withOption(s.Argo.Compare, ignoreExtraneous), argoSync: withOption(s.Argo.Sync, noPruning),
	}
	_, hash := splitReplicaSet(s.ReplicaSet)
	switch s.To {
	case model.Released:
		hash = ""
	case model.NotReplaced:
		annotations = map[string]string{model.ReplacedAnnotation: "", argoCompare: s.Argo.Compare, argoSync: s.Argo.Sync}
	}
	return PatchMeta{UID: s.UID, Annotations: setOrRemove(annotations), Labels: setOrRemove(map[string]string{model.HashLabel: hash})}
}

// ReplacedPods returns the pods that a node's agent has marked, and that a ReplicaSet could adopt.
func (c *Client) ReplacedPods(ctx context.Context, node string) (replaced []model.Pod, err error) {
	pods := c.Pods(node)
	snapshot := cache.List(ctx, pods)
	for _, pod := range pods.Items(snapshot) {
		if pod.Replacement != model.NotReplaced && !pod.Terminating && !pod.Finished {
			replaced = append(replaced, pod.Pod)
		}
	}
	return replaced, snapshot.State(pods).Err
}

// GiveBackPods has the ReplicaSets adopt the node's marked pods, in place of its agent. A pod keeps its mark until it has an owner again, so that neither
// Argo CD nor a later drain takes it for a pod without a controller.
func (c *Client) GiveBackPods(ctx context.Context, node string, timeout time.Duration) error {
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		pods, err := c.ReplacedPods(ctx, node)
		for _, pod := range pods {
			if pod.Replacement == model.Released {
				err = errors.Join(err, c.MarkPod(ctx, pod.Mark(model.TakenBack)))
			} else if pod.OwnerUID != "" {
				err = errors.Join(err, c.MarkPod(ctx, pod.Mark(model.NotReplaced)))
			}
		}
		return len(pods) == 0, err
	})
}

// ListSuccessors asks the API server, and not a watch.
func (c *Client) ListSuccessors(ctx context.Context, s model.ListSuccessors) (*model.Successors, error) {
	pods, err := c.core.Pods(s.Namespace).List(ctx, metav1.ListOptions{LabelSelector: s.Selector, FieldSelector: unfinishedPods})
	if err != nil {
		return nil, err
	}
	var found model.Successors
	for i := range pods.Items {
		switch p := &pods.Items[i]; {
		case ownerOf(p) != s.Owner, p.Spec.NodeName == "", p.DeletionTimestamp != nil, p.Annotations[model.ReplacedAnnotation] != "":
		case podReady(p):
			found.Ready = append(found.Ready, p.Spec.NodeName)
		default:
			found.Starting = append(found.Starting, p.Spec.NodeName)
		}
	}
	return &found, nil
}
