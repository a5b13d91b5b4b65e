package kubevirt

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/kube"
)

// feasibleNodes lists the other nodes that run VMs, and suit both a VMI and its launcher.
func feasibleNodes(nodes []kube.Node, self string, ofVMI, ofLauncher kube.Placement) (names []string) {
	for _, node := range nodes {
		_, runsVMs := node.Labels[virtv1.NodeSchedulable]
		if runsVMs && node.Name != self && ofVMI.Selects(node) && ofLauncher.Fits(node) {
			names = append(names, node.Name)
		}
	}
	return names
}

// targetPlacement is where the target pod of a migration could go. The present
// launcher has what KubeVirt adds to the VMI's own constraints, but also the
// addedNodeSelector of the migration that made it, which binds no later one.
func targetPlacement(v vmi, launcher kube.Pod, nodes []kube.Node, config settings) kube.Placement {
	_, migrated := launcher.Labels[virtv1.MigrationJobLabel]
	next := launcher.Placement
	next.Selector = map[string]string{}
	for key, value := range launcher.Placement.Selector {
		fromKubeVirt := strings.Contains(key, "kubevirt.io/") || key == virtv1.CPUManager || key == corev1.LabelArchStable
		if key != corev1.LabelHostname && (fromKubeVirt || !migrated) {
			next.Selector[key] = value
		}
	}
	maps.Copy(next.Selector, config.nodeSelector)
	maps.Copy(next.Selector, v.placement.Selector)
	source := slices.IndexFunc(nodes, func(node kube.Node) bool { return node.Name == launcher.Node })
	if v.hostModel && source >= 0 {
		requireHostCPU(next.Selector, nodes[source].Labels)
	}
	return next
}

// requireHostCPU asks for the source node's CPU, unless an earlier migration has fixed the VM's.
func requireHostCPU(selector, source map[string]string) {
	for key := range selector {
		if strings.HasPrefix(key, virtv1.SupportedHostModelMigrationCPU) || strings.HasPrefix(key, virtv1.CPUFeatureLabel) {
			return
		}
	}
	for key, value := range source {
		if model, found := strings.CutPrefix(key, virtv1.HostModelCPULabel); found {
			selector[virtv1.SupportedHostModelMigrationCPU+model] = value
		} else if feature, found := strings.CutPrefix(key, virtv1.HostModelRequiredFeaturesLabel); found {
			selector[virtv1.CPUFeatureLabel+feature] = value
		}
	}
}
