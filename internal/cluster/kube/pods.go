package kube

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/klog/v2"

	"github.com/zedkube/zedkube/internal/model"
)

// Pod is a model.Pod with its node, and the constraints on its placement.
type Pod struct {
	model.Pod
	Node      string
	Placement Placement
}

func (c *Client) convertPod(p *corev1.Pod) (Pod, bool) {
	finished := p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
	if finished && !isReleased(p) {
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
		Finished:        finished,
		Ready:           podReady(p),
		Terminating:     p.DeletionTimestamp != nil,
		ToleratesCordon: scheduling.TolerationsTolerateTaint(klog.Logger{}, p.Spec.Tolerations, &cordon, true),
	}}
	pod.Initializing = pod.Pending && slices.ContainsFunc(p.Status.InitContainerStatuses, hasStarted)
	if seconds := p.DeletionGracePeriodSeconds; seconds != nil {
		pod.GracePeriod = time.Duration(min(*seconds, math.MaxInt32)) * time.Second
	}
	if owner := metav1.GetControllerOfNoCopy(p); owner != nil {
		pod.OwnerUID = string(owner.UID)
	}
	switch pod.Role {
	case model.Launcher:
		pod.VMIUID = p.Labels["kubevirt.io/created-by"]
		pod.Requests = requestsOf(p)
		pod.Placement = placementOf(p)
	case model.Ordinary:
		pod.Essential = isEssential(p)
		pod.SharedVolume = p.Labels["longhorn.io/share-manager"]
		pod.StorageServer = pod.SharedVolume != "" || servesStorage(p)
		pod.MountsShare = slices.ContainsFunc(p.Spec.Volumes, isShare)
		pod.EmptyDirs = emptyDirs(p)
		pod.NotSafeToEvict = p.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
		pod.EndsByItself = p.Spec.RestartPolicy == corev1.RestartPolicyNever || p.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
		pod.DoNotDisruptUntil = doNotDisruptUntil(p)
		pod.Manifest = manifestOf(p)
		pod.Placement = placementOf(p)
	}
	pod.Transfer = transferOf(p)
	pod.Owner = ownerOf(p)
	readReplacement(p, &pod.Pod)
	pod.Run = runOf(p)
	pod.EtcdVersion = etcdVersion(p)
	return pod, true
}

// etcdVersion reads the tag that RKE2 and kubeadm give etcd's image. k3s has etcd built in, and does not tell.
func etcdVersion(p *corev1.Pod) string {
	if p.Namespace != metav1.NamespaceSystem || p.Labels["component"] != "etcd" || p.Annotations[corev1.MirrorPodAnnotationKey] == "" {
		return ""
	}
	name, _, _ := strings.Cut(path.Base(p.Spec.Containers[0].Image), "@")
	_, tag, _ := strings.Cut(name, ":")
	return tag
}

// doNotDisruptUntil reads Karpenter's annotation, which is "true", or a duration from the pod's start.
func doNotDisruptUntil(p *corev1.Pod) time.Time {
	value := p.Annotations["karpenter.sh/do-not-disrupt"]
	if value == "true" {
		return time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	if period, err := time.ParseDuration(value); err == nil && p.Status.StartTime != nil {
		return p.Status.StartTime.Add(period).UTC()
	}
	return time.Time{}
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

func runOf(p *corev1.Pod) (run model.ContainerRun) {
	for _, status := range p.Status.ContainerStatuses {
		if status.Name == p.Spec.Containers[0].Name && status.State.Running != nil {
			run = model.ContainerRun{ID: status.ContainerID, StartedAt: status.State.Running.StartedAt.UTC()}
		}
	}
	return run
}

func hasStarted(container corev1.ContainerStatus) bool {
	return container.State.Running != nil || container.State.Terminated != nil
}

func podReady(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func emptyDirs(p *corev1.Pod) (names []string) {
	for _, volume := range p.Spec.Volumes {
		if volume.EmptyDir != nil && volume.EmptyDir.Medium == corev1.StorageMediumDefault {
			names = append(names, volume.Name)
		}
	}
	return names
}

func isShare(volume corev1.Volume) bool {
	return volume.NFS != nil || volume.ISCSI != nil || volume.CephFS != nil || volume.RBD != nil
}

// UnscheduledTarget is the target pod of a migration that the scheduler has found no node for.
type UnscheduledTarget struct {
	MigrationUID string
	Reason       string
}

const migrationLabel = "kubevirt.io/migrationJobUID"

func convertUnscheduledTarget(p *corev1.Pod) (UnscheduledTarget, bool) {
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return UnscheduledTarget{MigrationUID: p.Labels[migrationLabel], Reason: cmp.Or(c.Message, c.Reason)}, true
		}
	}
	return UnscheduledTarget{}, false
}

const longhornComponent = "longhorn.io/component"

func podRole(p *corev1.Pod, agent model.Ref) model.PodRole {
	owner := metav1.GetControllerOfNoCopy(p)
	ofDaemonSet := owner != nil && owner.Kind == "DaemonSet"
	_, isMirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	// Longhorn puts these back on their node at once, cordoned or not.
	ofBackingImage := strings.HasPrefix(p.Labels[longhornComponent], "backing-image-")
	switch {
	case p.Labels["kubevirt.io"] == "virt-launcher":
		return model.Launcher
	case p.Labels["kubevirt.io"] == "hotplug-disk":
		return model.Hotplug
	case p.Labels[longhornComponent] == "instance-manager":
		return model.InstanceManager
	case ofDaemonSet || isMirror || ofBackingImage || RefOf(p) == agent:
		return model.Resident
	}
	return model.Ordinary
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

// servesStorage recognises file and block servers, and the controllers
// that detach CSI volumes. No object says which pod serves a volume, so it goes by convention.
func servesStorage(p *corev1.Pod) bool {
	if value, labelled := p.Labels[model.StorageServerLabel]; labelled {
		return value == "true"
	}
	const nfs, iscsi, smb = 2049, 3260, 445
	for _, container := range p.Spec.Containers {
		listens := slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool {
			return slices.Contains([]int32{nfs, iscsi, smb}, port.ContainerPort)
		})
		if listens || container.Name == "csi-attacher" {
			return true
		}
	}
	return strings.Contains(p.Name, "nfs-server") || strings.Contains(p.Name, "nfs-provisioner")
}

// transferOf says which image or disk the pod copies, or "".
func transferOf(p *corev1.Pod) model.Transfer {
	switch p.Labels["cdi.kubevirt.io"] {
	case "importer":
		return model.CDIImport
	case "cdi-upload-server":
		return model.CDIUpload
	case "cdi-clone-source":
		return model.CDIClone
	}
	if _, exports := p.Labels["kubevirt.io.virt-export-service"]; exports {
		return model.VMExport
	}
	if p.Labels[longhornComponent] == "backing-image-data-source" {
		return model.BackingImageTransfer
	}
	return ""
}
