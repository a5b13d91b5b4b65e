package kube

import (
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/klog/v2"

	"github.com/zedkube/zedkube/internal/model"
)

// Node is a model.Node with what placing a VM needs.
type Node struct {
	model.Node
	Taints  []corev1.Taint
	Devices []corev1.ResourceName // the extended resources that it has any of
}

// Pod is a model.Pod with its node, and the constraints on its placement.
type Pod struct {
	model.Pod
	Node      string
	Placement Placement
}

// Claim is a PersistentVolumeClaim that says what to do about a last copy.
type Claim struct {
	model.Ref
	Policy string
}

// RefOf names an object.
func RefOf(object metav1.Object) model.Ref {
	return model.Ref{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func convertNode(n *corev1.Node) (Node, bool) {
	node := Node{Node: model.Node{
		Name:            n.Name,
		UID:             string(n.UID),
		ResourceVersion: n.ResourceVersion,
		Labels:          n.Labels,
		BootID:          n.Status.NodeInfo.BootID,
		Unschedulable:   n.Spec.Unschedulable,
		CSIVolumes:      csiVolumes(n.Status),
	}}
	for key, value := range n.Annotations {
		if strings.HasPrefix(key, "zedkube.io/") {
			if node.Annotations == nil {
				node.Annotations = map[string]string{}
			}
			node.Annotations[key] = value
		}
	}
	if beat, err := time.Parse(time.RFC3339, n.Annotations["kubevirt.io/heartbeat"]); err == nil {
		node.VirtHeartbeat = beat.UTC()
	}
	node.Ready = slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	for _, taint := range n.Spec.Taints {
		if taint.Key == model.DrainTaint {
			node.Tainted = true
			continue
		}
		// Kubernetes' own taints come and go with the node's health.
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			node.Taints = append(node.Taints, taint)
		}
	}
	for name, amount := range n.Status.Capacity {
		if isDevice(name) && !amount.IsZero() {
			node.Devices = append(node.Devices, name)
		}
	}
	slices.Sort(node.Devices)
	return node, true
}

// csiVolumes goes by the Node's status, which follows the VolumeAttachments and
// also has what the kubelet has not yet unstaged.
func csiVolumes(status corev1.NodeStatus) (volumes []string) {
	names := slices.Clone(status.VolumesInUse)
	for _, attached := range status.VolumesAttached {
		names = append(names, attached.Name)
	}
	for _, name := range names {
		volume, isCSI := strings.CutPrefix(string(name), "kubernetes.io/csi/")
		if isCSI && !strings.HasPrefix(volume, "driver.longhorn.io^") {
			volumes = append(volumes, volume)
		}
	}
	slices.Sort(volumes)
	return slices.Compact(volumes)
}

// convertPeer leaves out what changes with every heartbeat, so that heartbeats do not wake the agent.
func convertPeer(n *corev1.Node) (Node, bool) {
	node, _ := convertNode(n)
	node.ResourceVersion = ""
	node.VirtHeartbeat = time.Time{}
	node.CSIVolumes = nil
	return node, true
}

func (c *Client) convertPod(p *corev1.Pod) (Pod, bool) {
	if p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed {
		return Pod{}, false
	}
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	pod := Pod{Node: p.Spec.NodeName, Pod: model.Pod{
		Ref:             RefOf(p),
		UID:             string(p.UID),
		Labels:          p.Labels,
		Role:            podRole(p, c.ownPod),
		Claims:          podClaims(p),
		Pending:         p.Status.Phase == corev1.PodPending,
		Ready:           podReady(p),
		Terminating:     p.DeletionTimestamp != nil,
		ToleratesCordon: scheduling.TolerationsTolerateTaint(klog.Logger{}, p.Spec.Tolerations, &cordon, true),
	}}
	if seconds := p.DeletionGracePeriodSeconds; seconds != nil {
		pod.GracePeriod = time.Duration(min(*seconds, math.MaxInt32)) * time.Second
	}
	if owner := metav1.GetControllerOfNoCopy(p); owner != nil {
		pod.OwnerUID = string(owner.UID)
	}
	switch pod.Role {
	case model.Launcher:
		pod.VMIUID = p.Labels["kubevirt.io/created-by"]
		pod.Placement = placementOf(p)
	case model.Ordinary:
		pod.Essential = isEssential(p)
		pod.Placement = placementOf(p)
	}
	return pod, true
}

func podRole(p *corev1.Pod, agent model.Ref) model.PodRole {
	owner := metav1.GetControllerOfNoCopy(p)
	ofDaemonSet := owner != nil && owner.Kind == "DaemonSet"
	_, isMirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	switch {
	case p.Labels["kubevirt.io"] == "virt-launcher":
		return model.Launcher
	case p.Labels["kubevirt.io"] == "hotplug-disk":
		return model.Hotplug
	case p.Labels["longhorn.io/component"] == "instance-manager":
		return model.InstanceManager
	case ofDaemonSet || isMirror || RefOf(p) == agent:
		return model.Resident
	}
	return model.Ordinary
}

func podClaims(p *corev1.Pod) (claims []model.Ref) {
	for _, volume := range p.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, model.Ref{Namespace: p.Namespace, Name: volume.PersistentVolumeClaim.ClaimName})
		case volume.Ephemeral != nil:
			claims = append(claims, model.Ref{Namespace: p.Namespace, Name: ephemeral.VolumeClaimName(p, &volume)})
		}
	}
	return claims
}

// isEssential recognises the pods without which VMs cannot stop, or volumes detach.
func isEssential(p *corev1.Pod) bool {
	return strings.HasPrefix(p.Labels["kubevirt.io"], "virt-") || strings.HasPrefix(p.Spec.PriorityClassName, "system-") || servesWebhook(p)
}

// servesWebhook guesses by the usual names. A webhook that is down can refuse
// the very writes that stop VMs and lift the cordon.
func servesWebhook(p *corev1.Pod) bool {
	names := p.Name
	for _, container := range p.Spec.Containers {
		for _, port := range container.Ports {
			names += " " + port.Name
		}
	}
	return strings.Contains(names, "webhook") || strings.Contains(names, "admission")
}

func podReady(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func convertBudget(b *policyv1.PodDisruptionBudget) (model.Budget, bool) {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the API server takes it
	}
	policy := b.Spec.UnhealthyPodEvictionPolicy
	return model.Budget{
		Ref:                RefOf(b),
		ResourceVersion:    b.ResourceVersion,
		Selector:           selector,
		Observed:           b.Status.ObservedGeneration >= b.Generation,
		DisruptionsAllowed: int(b.Status.DisruptionsAllowed),
		CurrentHealthy:     int(b.Status.CurrentHealthy),
		DesiredHealthy:     int(b.Status.DesiredHealthy),
		ExpectedPods:       int(b.Status.ExpectedPods),
		AllowsUnready:      policy != nil && *policy == policyv1.AlwaysAllow,
	}, true
}

func convertClaim(c *corev1.PersistentVolumeClaim) (Claim, bool) {
	policy, set := c.Annotations[model.LastCopyAnnotation]
	return Claim{Ref: RefOf(c), Policy: policy}, set
}
