package kubevirt

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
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

// awaitedNodes lists the nodes that are not feasible only for want of a device that they have had.
func awaitedNodes(nodes []kube.Node, self string, ofVMI, ofLauncher kube.Placement) []string {
	var restored []kube.Node
	for _, node := range nodes {
		if len(node.AbsentDevices) > 0 && !ofLauncher.Fits(node) {
			node.Devices = slices.Concat(node.Devices, node.AbsentDevices)
			restored = append(restored, node)
		}
	}
	return feasibleNodes(restored, self, ofVMI, ofLauncher)
}

// targetPlacement is where the target pod of a migration could go. The present
// launcher has what KubeVirt adds to the VMI's own constraints, but also the
// addedNodeSelector of the migration that made it, which binds no later one.
func targetPlacement(v vmi, launcher kube.Pod, nodes []kube.Node, config settings) kube.Placement {
	_, migrated := launcher.Labels[virtv1.MigrationJobLabel]
	next := launcher.Placement
	next.Selector = map[string]string{}
	for key, value := range launcher.Placement.Selector {
		fromKubeVirt := slices.ContainsFunc(v.ownSelectors, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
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

// ownSelectors lists, by prefix, what KubeVirt derives from the VMI for every launcher.
func ownSelectors(instance *virtv1.VirtualMachineInstance) []string {
	domain := instance.Spec.Domain
	cpu := ptr.Deref(domain.CPU, virtv1.CPU{})
	prefixes := []string{corev1.LabelArchStable, virtv1.CPUModelVendorLabel}
	addIf := func(applies bool, more ...string) {
		if applies {
			prefixes = append(prefixes, more...)
		}
	}
	addIf(cpu.Model != "", virtv1.CPUModelLabel+cpu.Model)
	addIf(cpu.Model == virtv1.CPUModeHostModel, virtv1.SupportedHostModelMigrationCPU, virtv1.CPUFeatureLabel)
	addIf(cpu.DedicatedCPUPlacement, "cpumanager", "kubevirt.io/cpumanager") // the label has been renamed
	addIf(cpu.Realtime != nil, virtv1.RealtimeLabel)
	addIf(domain.Features != nil && domain.Features.Hyperv != nil, virtv1.HypervLabel)
	addIf(instance.Status.TopologyHints != nil, "scheduling.node.kubevirt.io/tsc-frequency-")
	for _, feature := range cpu.Features {
		prefixes = append(prefixes, virtv1.CPUFeatureLabel+feature.Name)
	}
	for _, machine := range []*virtv1.Machine{domain.Machine, instance.Status.Machine} {
		if machine != nil && machine.Type != "" {
			prefixes = append(prefixes, virtv1.SupportedMachineTypeLabel+machine.Type)
		}
	}
	return prefixes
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
