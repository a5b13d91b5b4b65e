package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zedkube/zedkube/internal/model"
)

// This file recognises the pods that a drain treats in a way of their own.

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

// servesStorage recognises file and block servers, Rook's daemons, and the controllers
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
	_, isCephDaemon := p.Labels["ceph_daemon_type"]
	return isCephDaemon || strings.Contains(p.Name, "nfs-server") || strings.Contains(p.Name, "nfs-provisioner")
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
