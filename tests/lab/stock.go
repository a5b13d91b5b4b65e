package lab

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
)

// The components whose absence the models feel.
const (
	virtAPI          = "virt-api"
	virtController   = "virt-controller"
	longhornManager  = "longhorn-manager"
	csiAttacher      = "csi-attacher"
	csiProvisioner   = "csi-provisioner"
	harvesterWebhook = "harvester-webhook"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	masterRole       = "node-role.kubernetes.io/master"

	kubevirtNamespace = "kubevirt"
	kubevirtPriority  = "kubevirt-cluster-critical"
	longhornPriority  = "longhorn-critical"
)

// addOnTolerations let a pod run on a server that is reserved for the control plane.
func addOnTolerations() []corev1.Toleration {
	return []corev1.Toleration{
		{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists},
		{Key: controlPlaneRole, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
		{Key: masterRole, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	}
}

// k3sComponents are the add-ons that k3s deploys by default. None has a budget.
func k3sComponents() []component {
	const cluster, node = "system-cluster-critical", "system-node-critical"
	all := []component{
		{name: "coredns", labels: map[string]string{"k8s-app": "kube-dns"}, replicas: 1, priorityClass: cluster},
		{name: "metrics-server", labels: map[string]string{"k8s-app": "metrics-server"}, replicas: 1, priorityClass: node, emptyDir: true},
		{name: "traefik", labels: map[string]string{"app.kubernetes.io/name": "traefik"}, replicas: 1, priorityClass: cluster, emptyDir: true},
		{name: "local-path-provisioner", replicas: 1, priorityClass: node},
		{name: "svclb-traefik", priorityClass: node},
	}
	for i := range all {
		all[i].namespace = metav1.NamespaceSystem
		all[i].tolerations = addOnTolerations()
	}
	return all
}

// kubevirtComponents follow virt-operator, which gives a site of one node a single virt-api, and so no budget for it.
func kubevirtComponents(nodes int) []component {
	apiReplicas := min(nodes, 2)
	all := []component{
		{name: "virt-operator", replicas: 2, serversOnly: true, ports: []string{"metrics", "webhooks"}},
		{name: virtAPI, replicas: apiReplicas, minAvailable: apiReplicas - 1, serversOnly: true},
		{name: virtController, replicas: 2, minAvailable: 1, serversOnly: true},
		{name: "virt-handler"},
	}
	for i := range all {
		c := &all[i]
		c.namespace = kubevirtNamespace
		c.labels = map[string]string{virtv1.AppLabel: c.name}
		c.priorityClass = kubevirtPriority
		c.tolerations = addOnTolerations()
		c.emptyDir = true
	}
	return all
}

// longhornComponents leave out longhorn-manager, the pods that it makes itself, and the budgets that it keeps. The model has those.
func longhornComponents() []component {
	all := []component{
		{name: "longhorn-csi-plugin"},
		{name: "engine-image", labels: map[string]string{longhornComponentLabel: "engine-image"}},
		{name: "longhorn-driver-deployer", replicas: 1},
		{name: "longhorn-ui", replicas: 2, emptyDir: true},
		{name: csiAttacher, replicas: 3},
		{name: csiProvisioner, replicas: 3},
		{name: "csi-resizer", replicas: 3},
		{name: "csi-snapshotter", replicas: 3},
	}
	for i := range all {
		all[i].namespace = LonghornNamespace
		all[i].priorityClass = longhornPriority
	}
	return all
}
